#pragma once

#include "debugger_stop/inspect/values/value.hpp"

namespace debugger_stop {

/// A number or a string if it is one, and else itself.
Value plain_python_value(PythonValue value);

/// Of the instance, its class, or a torch.nn.Module's parts. A property is not run.
PythonValue python_attribute(PythonValue object, std::string_view name);

/// Of a list, a tuple or a dict. `key` is plain.
PythonValue python_item(PythonValue container, const Value& key);

std::size_t python_length(PythonValue container);

}  // namespace debugger_stop
