#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/inspect/python/objects.hpp"
#include "debugger_stop/inspect/symbols/address_space.hpp"

namespace debugger_stop {

/// One thread's Python frames.
struct PythonStack {
    /// Where a frame keeps its variables.
    struct Scope {
        Address code = 0;
        Address locals = 0;
        Address globals = 0;
        /// An address on the thread's stack, within the native frame that runs this one.
        Address native_frame = 0;
    };

    bool has_interpreter = false;  ///< The process has.
    std::vector<Frame> frames;     ///< Outermost first. None if the thread runs no Python code.
    std::vector<Scope> scopes;     ///< One for each frame.
    bool holds_gil = false;
    Address handled_exception = 0;
    std::string remark;    ///< "while handling ValueError: nan loss, from train.py:4"
    std::string obstacle;  ///< Why the frames could not be read.
};

/// The CPython interpreter in one process, at one look.
class PythonProcess {
public:
    /// Nothing if the process has no interpreter.
    static std::optional<PythonProcess> find(AddressSpace& space);

    /// The program or library that has it.
    const Binary* binary() const { return binary_; }

    /// Why nothing can be read. The other functions then find nothing.
    const std::string& obstacle() const { return obstacle_; }

    /// Whether the process is `python` itself, and not a program that embeds it.
    bool is_the_program() const { return is_the_program_; }

    /// Whether the thread has entered the interpreter.
    bool knows(pid_t thread) const { return threads_.contains(thread); }

    /// The thread must be asleep or paused meanwhile. Up to 3.10 the scopes lack their native frames.
    PythonStack stack_of(pid_t thread) const;

    /// Up to 3.10, each call of one native function runs one Python frame. This tells that function.
    bool evaluates_one_frame(Location location) const {
        return location.binary == binary_ && location.address - evaluation_.start < evaluation_.size;
    }

    /// 0 if no thread has it.
    pid_t gil_holder() const;

    PythonObjects objects() const { return {*image_, layout_}; }

    /// A variable of the module `sys`. 0 if there is none. It throws as PythonObjects does.
    Address sys_variable(PythonObjects& objects, std::string_view name) const;

    /// The dict of an imported module, or 0.
    Address module_variables(PythonObjects& objects, std::string_view name) const;

private:
    struct Thread {
        Address state = 0;
        Address interpreter = 0;
        Address pthread = 0;
    };

    PythonProcess(const ProcessImage& image, const Binary& binary) : image_(&image), binary_(&binary) {}

    void find_threads();
    bool holds_gil(PythonObjects& objects, Thread thread) const;

    const ProcessImage* image_;
    const Binary* binary_;
    Binary::Extent evaluation_;
    bool is_the_program_ = false;
    Address runtime_ = 0;
    PythonLayout layout_;
    Address main_interpreter_ = 0;
    std::multimap<pid_t, Thread> threads_;  ///< A thread has a state in each interpreter that it has entered.
    std::string obstacle_;
};

}  // namespace debugger_stop
