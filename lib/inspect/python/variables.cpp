#include "debugger_stop/inspect/python/variables.hpp"

#include <ranges>
#include <set>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

class VariableDigest {
public:
    explicit VariableDigest(const PythonProcess& python) : objects_(python.objects()) {}

    void add_scope(const PythonStack::Scope& scope) {
        std::vector<PythonObjects::Item> locals;
        for (const PythonLocal& local : python_locals(objects_, scope))
            locals.emplace_back(local.name, local.value);
        add_all(locals, true);
        if (modules_.insert(scope.globals).second) add_all(objects_.items(scope.globals), true);
    }

    std::size_t value() const { return digest_; }

private:
    void add_all(const std::vector<PythonObjects::Item>& variables, bool with_attributes) {
        for (const Address object : variables | std::views::values) {
            if (objects_left_ == 0) return;
            const std::string& type = objects_.name_of_type(objects_.type_of(object));
            if (!is_python_data(type)) continue;
            --objects_left_;
            const auto number = objects_.integer(object);
            // A number that has changed may well be at its old address, and an equal one at another.
            mix(number ? static_cast<Address>(*number) : type == "float" ? 0 : object);
            if (type == "float" || type == "list" || type == "dict" || type == "set")
                mix(objects_.field(object, 16));
            if (with_attributes) add_all(objects_.attributes(object), false);
        }
    }

    void mix(Address word) { digest_ = digest_ * 1'000'003 + word; }

    PythonObjects objects_;
    std::set<Address> modules_;
    std::size_t objects_left_ = 400;
    std::size_t digest_ = 0;
};

}  // namespace

std::vector<PythonLocal> python_locals(PythonObjects& objects, const PythonStack::Scope& scope) {
    constexpr Address cell_contents = 16;
    const PythonLayout& layout = objects.layout();
    // co_argcount, and two fields further co_kwonlyargcount.
    const Address counts =
        objects.place_of(scope.code, layout.minor >= 11 ? layout.code_first_line - 16 : 16);
    const Address arguments_end =
        scope.locals + sizeof(Address) * (objects.word(counts, 4) + objects.word(counts + 8, 4));

    std::vector<PythonLocal> locals;
    Address slot = scope.locals;
    for (const Address name : objects.members(objects.field(scope.code, layout.code_local_names))) {
        Address value = objects.referent(slot);
        if (value != 0 && objects.name_of_type(objects.type_of(value)) == "cell")
            value = objects.field(value, cell_contents);
        if (value != 0) locals.push_back({name, value, slot < arguments_end});
        slot += sizeof(Address);
    }
    return locals;
}

bool is_python_data(std::string_view type) {
    return !is_one_of(type, "module function builtin_function_or_method type ABCMeta EnumMeta EnumType");
}

Address python_local(PythonObjects& objects, const PythonStack::Scope& scope, std::string_view name) {
    for (const PythonLocal& local : python_locals(objects, scope)) {
        if (objects.text(local.name) == name) return local.value;
    }
    return 0;
}

std::string python_thread_name(const PythonProcess& python, const PythonStack& stack) try {
    if (stack.frames.empty() || stack.frames.front().function != "_bootstrap" ||
        !stack.frames.front().file.ends_with("/threading.py"))
        return "";
    PythonObjects objects = python.objects();
    return objects.text(objects.attribute(python_local(objects, stack.scopes.front(), "self"), "_name"), 100);
} catch (const Error&) {
    return "";
}

pid_t joined_python_thread(const PythonProcess& python, const PythonStack& stack) try {
    for (std::size_t frame = stack.frames.size();
         frame-- > 0 && stack.frames[frame].file.ends_with("/threading.py");) {
        if (stack.frames[frame].function != "join") continue;
        PythonObjects objects = python.objects();
        return static_cast<pid_t>(
            objects
                .integer(objects.attribute(python_local(objects, stack.scopes[frame], "self"), "_native_id"))
                .value_or(0));
    }
    return 0;
} catch (const Error&) {
    return 0;
}

std::size_t digest_of_python_variables(const PythonProcess& python, const PythonStack& stack) {
    VariableDigest digest(python);
    try {
        for (std::size_t frame = stack.frames.size();
             frame-- > 0 && !is_data_loader_worker(stack.frames[frame]);) {
            if (author_of(stack.frames[frame]) != Author::framework) digest.add_scope(stack.scopes[frame]);
        }
    } catch (const Error&) {
        // The thread has gone on meanwhile, and the digest differs for what it lacks.
    }
    return digest.value();
}

}  // namespace debugger_stop
