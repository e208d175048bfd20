#include "debugger_stop/inspect/python/python_process.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

constexpr std::size_t most_threads = 1 << 16;
constexpr std::size_t most_python_frames = 1 << 17;

/// Before 3.11 no variable has the version, but each release has a function that the one before lacks.
std::pair<int, int> version_of(const ProcessImage& image, const LoadedBinary& python) {
    if (const auto variable = python.exported("Py_Version")) {
        const Address version = MemoryCopy(image).word_at(*variable, 4).value_or(0);
        return {version >> 24, version >> 16 & 0xff};
    }
    if (python.exported("Py_NewRef")) return {3, 10};
    if (python.exported("PyFrame_GetBack")) return {3, 9};
    return {3, python.exported("Py_RunMain") ? 8 : 7};
}

/// Follows one thread's chain of frames, from the innermost.
class FrameWalk {
public:
    explicit FrameWalk(PythonObjects& objects) : objects_(objects), layout_(objects.layout()) {}

    PythonStack from(Address thread_state) && {
        Address frame = objects_.word(thread_state + layout_.thread_frame);
        if (layout_.minor == 11 || layout_.minor == 12) {
            cframe_ = frame;
            frame = objects_.word(cframe_ + layout_.cframe_frame);
        }
        for (std::size_t count = 0; frame != 0; frame = objects_.word(frame + layout_.frame_previous)) {
            if (++count > most_python_frames) throw Error("it has more than {} of them", most_python_frames);
            layout_.minor <= 10 ? add_frame_object(frame) : add_interpreter_frame(frame);
        }
        std::ranges::reverse(stack_.frames);
        std::ranges::reverse(stack_.scopes);
        return std::move(stack_);
    }

private:
    void add(Address frame, Address code, Frame place) {
        stack_.frames.push_back(std::move(place));
        stack_.scopes.push_back(
            {code, frame + layout_.frame_locals, objects_.word(frame + layout_.frame_globals)});
    }

    void add_frame_object(Address frame) {
        const std::int64_t instruction = objects_.int_at(frame + layout_.frame_instruction);
        const Address code = objects_.word(frame + layout_.frame_code);
        add(frame, code, objects_.frame_at(code, instruction * (layout_.minor == 10 ? 2 : 1)));
    }

    void add_interpreter_frame(Address frame) {
        constexpr Address by_generator = 1;
        constexpr Address by_native_frame = 3;
        const Address owner = objects_.word(frame + layout_.frame_owner, 1);
        if (owner >= by_native_frame) return place_new_frames_at(frame);

        const Address code = objects_.referent(frame + layout_.frame_code);
        const auto offset = static_cast<std::int64_t>(objects_.word(frame + layout_.frame_instruction) -
                                                      first_instruction(frame, code));
        Frame place = objects_.frame_at(code, offset);
        // Python's own tracebacks leave out a frame that has yet to begin, and its shim round __init__.
        const Address first_to_trace = layout_.code_instructions - (layout_.code_copies != 0 ? 24 : 16);
        if (owner == by_generator ||
            offset >= std::int64_t{2} * objects_.int_at(objects_.place_of(code, first_to_trace)))
            add(frame, code, std::move(place));

        const bool is_entry = layout_.minor == 11 && objects_.word(frame + layout_.frame_owner - 1, 1) != 0;
        if (!is_entry) return;
        place_new_frames_at(cframe_);
        cframe_ = objects_.word(cframe_ + layout_.cframe_previous);
    }

    Address first_instruction(Address frame, Address code) {
        const Address copy =
            layout_.code_copies != 0 ? objects_.word(frame + layout_.frame_copy_index, 4) : 0;
        return copy == 0
                   ? objects_.place_of(code, layout_.code_instructions)
                   : objects_.word(objects_.field(code, layout_.code_copies) + (1 + copy) * sizeof(Address));
    }

    void place_new_frames_at(Address native_frame) {
        for (; placed_ < stack_.scopes.size(); ++placed_) stack_.scopes[placed_].native_frame = native_frame;
    }

    PythonObjects& objects_;
    const PythonLayout& layout_;
    PythonStack stack_;
    Address cframe_ = 0;
    std::size_t placed_ = 0;
};

}  // namespace

std::optional<PythonProcess> PythonProcess::find(AddressSpace& space) {
    const ProcessImage& image = space.image();
    for (const LoadedBinary& python : space.program_and(is_python_interpreter)) {
        const auto evaluation = python.binary->exported("_PyEval_EvalFrameDefault");
        if (!evaluation && !python.exported("PyEval_EvalFrameEx")) continue;
        PythonProcess process(image, *python.binary);
        process.is_the_program_ = is_python_interpreter(image.program());
        try {
            process.runtime_ = python.exported("_PyRuntime").value_or(0);
            const auto [major, minor] = version_of(image, python);
            process.layout_ = PythonLayout::of(major, minor, image.read(process.runtime_, 1024));
            if (minor <= 10) process.evaluation_ = evaluation.value_or(Binary::Extent());
            process.find_threads();
        } catch (const Error& error) {
            process.obstacle_ = error.what();
        }
        return process;
    }
    return std::nullopt;
}

/// Python knows a thread by its pthread_t, which in glibc points to its id, and from 3.11 by that id too.
/// Both ids are those of the process's own pid namespace.
void PythonProcess::find_threads() {
    std::map<Address, pid_t> by_own_id;
    const bool ids_differ = image_->own_id_of(image_->main_thread()) != image_->main_thread();
    for (const pid_t thread : image_->threads())
        by_own_id[ids_differ ? image_->own_id_of(thread) : thread] = thread;

    const auto read_lists = [&] {
        threads_.clear();
        PythonObjects memory = objects();
        MemoryCopy pthreads(*image_);
        std::size_t count = 0;
        const auto next = [&](Address link) {
            if (++count > most_threads) throw Error("its list of threads has no end");
            return memory.word(link);
        };
        for (Address interpreter = next(runtime_ + layout_.runtime_interpreters); interpreter != 0;
             interpreter = next(interpreter + layout_.interpreter_next)) {
            main_interpreter_ = interpreter;  // The oldest is last.
            for (Address state = next(interpreter + layout_.interpreter_threads); state != 0;
                 state = next(state + layout_.thread_next)) {
                const Address pthread = memory.word(state + layout_.thread_pthread);
                auto thread =
                    by_own_id.find(pthreads.word_at(pthread + processor::id_in_pthread, 4).value_or(0));
                if (thread == by_own_id.end() && layout_.thread_native_id != 0)
                    thread = by_own_id.find(memory.word(state + layout_.thread_native_id));
                if (thread != by_own_id.end())
                    threads_.emplace(thread->second, Thread{state, interpreter, pthread});
            }
        }
    };
    // The process runs meanwhile, and a thread may end just as we come to it.
    for (int tries_left = 3;;) {
        try {
            return read_lists();
        } catch (const Error&) {
            if (--tries_left == 0) throw;
        }
    }
}

bool PythonProcess::holds_gil(PythonObjects& objects, Thread thread) const {
    const auto is_held = [&](Address gil) {
        return objects.int_at(gil + layout_.gil_locked) > 0 &&
               objects.word(gil + layout_.gil_holder) == thread.state;
    };
    if (layout_.minor <= 11) return is_held(runtime_);
    if (layout_.minor == 12) return is_held(objects.word(thread.interpreter + layout_.interpreter_gil));
    return is_held(thread.interpreter) || is_held(main_interpreter_);
}

PythonStack PythonProcess::stack_of(pid_t thread) const try {
    if (!obstacle_.empty()) return {.obstacle = obstacle_};
    PythonObjects memory = objects();
    for (auto [entry, end] = threads_.equal_range(thread); entry != end; ++entry) {
        // A library's thread has a state only while it calls Python, and another may have got its memory
        // since.
        if (memory.word(entry->second.state + layout_.thread_pthread) != entry->second.pthread) continue;
        PythonStack stack = FrameWalk(memory).from(entry->second.state);
        stack.holds_gil = holds_gil(memory, entry->second);
        const Address handled = memory.word(entry->second.state + layout_.thread_handled);
        stack.handled_exception = memory.word(handled + (layout_.minor <= 10 ? sizeof(Address) : 0));
        if (!stack.frames.empty() || stack.holds_gil) return stack;
    }
    return {};
} catch (const Error& error) {
    return {.obstacle = error.what()};
}

pid_t PythonProcess::gil_holder() const try {
    PythonObjects memory = objects();
    const auto holder =
        std::ranges::find_if(threads_, [&](const auto& entry) { return holds_gil(memory, entry.second); });
    return holder != threads_.end() ? holder->first : 0;
} catch (const Error&) {
    return 0;
}

Address PythonProcess::sys_variable(PythonObjects& objects, std::string_view name) const {
    return main_interpreter_ != 0
               ? objects.item(objects.word(main_interpreter_ + layout_.interpreter_sys), name)
               : 0;
}

Address PythonProcess::module_variables(PythonObjects& objects, std::string_view name) const {
    constexpr Address module_dict = 16;
    const Address modules = sys_variable(objects, "modules");
    const Address module = modules != 0 ? objects.item(modules, name) : 0;
    return module != 0 ? objects.field(module, module_dict) : 0;
}

}  // namespace debugger_stop
