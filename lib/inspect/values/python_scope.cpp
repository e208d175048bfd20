#include <ranges>

#include "debugger_stop/inspect/python/variables.hpp"
#include "debugger_stop/inspect/values/scope.hpp"

namespace debugger_stop {
namespace {

FoundVariable found_at(PythonObjects& objects, Address value) {
    return [value = PythonValue{&objects, value}] { return Value(value); };
}

}  // namespace

FoundVariable PythonScope::find(const std::string& name, Reach /*reach*/) const {
    Address value = python_local(objects_, scope_, name);
    if (value == 0) value = objects_.item(scope_.globals, name);
    return value != 0 ? found_at(objects_, value) : FoundVariable();
}

std::vector<Scope::Local> PythonScope::locals() const {
    std::vector<Local> all;
    for (const auto& [name, value, is_argument] : python_locals(objects_, scope_))
        all.push_back({objects_.text(name), is_argument, found_at(objects_, value)});
    if (frame_.function != "<module>") return all;

    // Outside any function, a script keeps its variables as globals. What it has imported comes last.
    for (const auto& [key, value] : objects_.items(scope_.globals) | std::views::reverse) {
        std::string name = objects_.text(key);
        if (!name.starts_with("__") && is_python_data(objects_.name_of_type(objects_.type_of(value))))
            all.push_back({std::move(name), false, found_at(objects_, value)});
    }
    return all;
}

std::vector<std::string> PythonScope::names() const {
    std::vector<std::string> all;
    for (const PythonLocal& local : python_locals(objects_, scope_)) all.push_back(objects_.text(local.name));
    for (const auto& [name, value] : objects_.items(scope_.globals)) all.push_back(objects_.text(name));
    return all;
}

}  // namespace debugger_stop
