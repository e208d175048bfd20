#include "debugger_stop/inspect/python/exceptions.hpp"

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

constexpr Address traceback_next = 16;
constexpr Address traceback_frame = 24;
constexpr Address traceback_offset = 32;
constexpr Address frame_objects_frame = 24;

constexpr std::size_t longest_text = 1 << 20;
constexpr std::size_t kept_at_each_end = 2048;
constexpr std::size_t longest_traceback = 1 << 17;

/// What the built-in exceptions' own __str__ would give.
std::string text_of(PythonObjects& objects, Address exception) {
    const Address all = objects.arguments(exception);
    const std::vector<Address> arguments = objects.members(all);
    const auto plain = [&](Address object) {
        return objects.is_a(object, "str") ? objects.text(object, longest_text) : objects.describe(object);
    };
    if (arguments.empty()) return "";
    if (arguments.size() == 1)
        return objects.is_a(exception, "KeyError") ? objects.describe(arguments[0]) : plain(arguments[0]);
    if (objects.is_a(exception, "SyntaxError")) {
        const std::vector<Address> place = objects.members(arguments[1]);
        if (place.size() >= 2)
            return fmt::format("{} ({}, line {})", plain(arguments[0]), plain(place[0]), plain(place[1]));
    }
    if (!objects.is_a(exception, "OSError")) return objects.describe(all);

    // Its own fields follow those of every exception: errno, strerror and filename.
    const Address file = objects.field(exception, objects.layout().exception_traceback + 6 * sizeof(Address));
    return fmt::format("[Errno {}] {}{}", plain(arguments[0]), plain(arguments[1]),
                       file != 0 ? ": " + objects.describe(file) : "");
}

PythonStack traceback_of(PythonObjects& objects, Address exception) {
    const PythonLayout& layout = objects.layout();
    PythonStack stack;
    for (Address link = objects.field(exception, layout.exception_traceback);
         link != 0 && objects.is_a(link, "traceback") && stack.frames.size() < longest_traceback;
         link = objects.field(link, traceback_next)) {
        Address frame = objects.field(link, traceback_frame);
        if (layout.minor >= 11) frame = objects.field(frame, frame_objects_frame);
        const Address code = objects.referent(frame + layout.frame_code);
        stack.frames.push_back(
            objects.frame_at(code, objects.int_at(objects.place_of(link, traceback_offset))));
        stack.scopes.push_back(
            {code, frame + layout.frame_locals, objects.word(frame + layout.frame_globals), UINT64_MAX});
    }
    return stack;
}

PythonException read_exception(PythonObjects& objects, Address exception) {
    std::string text = text_of(objects, exception);
    if (text.size() > 2 * kept_at_each_end)
        text.replace(kept_at_each_end, text.size() - 2 * kept_at_each_end, "...");
    return {objects.name_of_type(objects.type_of(exception)), std::move(text),
            traceback_of(objects, exception)};
}

/// The exception that the script has ended of, or 0.
Address final_exception(const PythonProcess& python, PythonObjects& objects, const PythonStack& stack) {
    const bool script_still_runs =
        !stack.frames.empty() && is_one_of(stack.frames.front().function, "<module> _run_module_as_main");
    if (script_still_runs || !python.is_the_program()) return 0;
    const Address exception = python.sys_variable(objects, "last_value");
    const bool has_prompt = exception != 0 && python.sys_variable(objects, "ps1") != 0;
    return has_prompt ? 0 : exception;
}

}  // namespace

/// The function is local, and may have been stripped. But the table of sys's methods has it, two words before
/// its documentation.
std::optional<Address> find_excepthook(Binary& interpreter) {
    const auto documentation =
        interpreter.find_constant("excepthook($module, exctype, value, traceback, /)\n");
    if (!documentation) return std::nullopt;
    const std::vector<Address> words = interpreter.initial_data();
    const auto found = std::ranges::find(words, *documentation);
    return found != words.end() && found - words.begin() >= 2 && found[-2] != 0 ? std::optional(found[-2])
                                                                                : std::nullopt;
}

std::optional<PythonException> find_uncaught_exception(const PythonProcess& python, pid_t thread,
                                                       const Registers& registers) {
    const PythonStack stack = python.stack_of(thread);
    if (!stack.obstacle.empty()) throw Error("{}", stack.obstacle);
    PythonObjects objects = python.objects();
    // The hook's second argument is the array of Python's three: the type, the exception and its traceback.
    const Address arguments = registers.values[processor::argument_registers[1]].value_or(0);
    const Address exception = objects.word(arguments + sizeof(Address));
    if (exception != final_exception(python, objects, stack) || objects.is_a(exception, "KeyboardInterrupt"))
        return std::nullopt;
    return read_exception(objects, exception);
}

void note_exception(const PythonProcess& python, PythonStack& stack) try {
    if (!stack.obstacle.empty()) return;
    PythonObjects objects = python.objects();
    const Address last = final_exception(python, objects, stack);
    const Address address = last != 0 ? last : stack.handled_exception;
    if (address == 0 || !objects.is_a(address, "BaseException")) return;
    const auto [type, text, traceback] = read_exception(objects, address);
    // A traceback begins with the frame that has caught it.
    if (traceback.frames.empty() || (last == 0 && author_of(traceback.frames.front()) != Author::user))
        return;

    const Frame& origin = traceback.frames[own_python_frame(traceback.frames).value()];
    stack.remark = fmt::format("{} {}, from {}:{}", last != 0 ? "ending of" : "while handling",
                               summary_of_exception(type, text), short_file_name(origin), origin.line);
    const auto is_hook = [](const Frame& frame) { return frame.function.contains("excepthook"); };
    if (last == 0 || !std::ranges::all_of(stack.frames, is_hook)) return;
    stack.frames = traceback.frames;
    stack.scopes = traceback.scopes;
} catch (const Error&) {
    // The frames are right without it.
}

}  // namespace debugger_stop
