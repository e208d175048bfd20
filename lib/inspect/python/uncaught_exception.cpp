#include "debugger_stop/inspect/python/uncaught_exception.hpp"

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

constexpr Address exception_arguments = 24;
constexpr Address traceback_next = 16;
constexpr Address traceback_frame = 24;
constexpr Address traceback_offset = 32;
constexpr Address frame_objects_frame = 24;

constexpr std::size_t longest_text = 4096;
constexpr std::size_t longest_traceback = 1 << 17;

/// What the built-in exceptions' own __str__ would give.
std::string text_of(PythonObjects& objects, Address exception) {
    const Address all = objects.field(exception, exception_arguments);
    const std::vector<Address> arguments = objects.tuple(all);
    const auto plain = [&](Address object) {
        return objects.is_a(object, "str") ? objects.text(object, longest_text) : objects.describe(object);
    };
    if (arguments.empty()) return "";
    if (arguments.size() == 1)
        return objects.is_a(exception, "KeyError") ? objects.describe(arguments[0]) : plain(arguments[0]);
    if (objects.is_a(exception, "SyntaxError"))
        return plain(arguments[0]) + " " + objects.describe(arguments[1]);
    if (!objects.is_a(exception, "OSError")) return objects.describe(all);

    // Its own fields follow those of every exception: errno, strerror and filename.
    const Address file = objects.field(exception, objects.layout().exception_traceback + 6 * sizeof(Address));
    return fmt::format("[Errno {}] {}{}", plain(arguments[0]), plain(arguments[1]),
                       file != 0 ? ": " + objects.describe(file) : "");
}

std::vector<Frame> traceback_of(PythonObjects& objects, Address exception) {
    const PythonLayout& layout = objects.layout();
    std::vector<Frame> frames;
    for (Address link = objects.field(exception, layout.exception_traceback);
         link != 0 && objects.is_a(link, "traceback") && frames.size() < longest_traceback;
         link = objects.field(link, traceback_next)) {
        Address frame = objects.field(link, traceback_frame);
        if (layout.minor >= 11) frame = objects.field(frame, frame_objects_frame);
        frames.push_back(objects.frame_at(objects.word(frame + layout.frame_code) & ~Address{3},
                                          objects.int_at(objects.place_of(link, traceback_offset))));
    }
    return frames;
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

std::optional<UncaughtException> UncaughtException::read(const PythonProcess& python,
                                                         const PythonStack& stack,
                                                         const Registers& registers) {
    if (!stack.obstacle.empty()) throw Error("{}", stack.obstacle);
    const bool script_still_runs =
        !stack.frames.empty() && is_one_of(stack.frames.front().function, "<module> _run_module_as_main");
    PythonObjects objects = python.objects();
    const bool has_prompt = python.sys_variable(objects, "ps1") != 0;
    if (script_still_runs || has_prompt) return std::nullopt;

    // The hook's second argument is the array of Python's three: the type, the exception and its traceback.
    const Address arguments = registers.values[processor::argument_registers[1]].value_or(0);
    const Address exception = objects.word(arguments + sizeof(Address));
    if (exception != python.sys_variable(objects, "last_value") ||
        objects.is_a(exception, "KeyboardInterrupt"))
        return std::nullopt;
    return UncaughtException{objects.name_of_type(objects.type_of(exception)), text_of(objects, exception),
                             traceback_of(objects, exception)};
}

}  // namespace debugger_stop
