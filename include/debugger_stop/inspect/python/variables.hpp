#pragma once

#include <string>

#include "debugger_stop/inspect/python/python_process.hpp"

namespace debugger_stop {

// The variables of a thread's Python frames.

struct PythonLocal {
    Address name = 0;
    Address value = 0;
    bool is_argument = false;
};

/// Those that are set. It throws as PythonObjects does.
std::vector<PythonLocal> python_locals(PythonObjects& objects, const PythonStack::Scope& scope);

/// By the name of an object's type: whether it is no module, function or class.
bool is_python_data(std::string_view type);

/// 0 if the frame has no such variable, or has not set it. It throws as PythonObjects does.
Address python_local(PythonObjects& objects, const PythonStack::Scope& scope, std::string_view name);

/// The name of the thread's threading.Thread. Empty for the main thread, and one that Python has not started.
std::string python_thread_name(const PythonProcess& python, const PythonStack& stack);

/// The thread that this one waits for in Thread.join, by its id in its own pid namespace. 0 if there is none.
pid_t joined_python_thread(const PythonProcess& python, const PythonStack& stack);

/// A digest of the locals and globals of the frames that are not a framework's, and of their objects'
/// attributes. Of each it takes in a number's value or a container's size.
std::size_t digest_of_python_variables(const PythonProcess& python, const PythonStack& stack);

}  // namespace debugger_stop
