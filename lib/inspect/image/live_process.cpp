#include "debugger_stop/inspect/image/live_process.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/injected_call.hpp"
#include "debugger_stop/os/interrupted_call.hpp"
#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {
namespace {

std::string read_maps(pid_t process) { return read_file(fmt::format("/proc/{}/maps", process)).value_or(""); }

/// A thread whose system call we are finishing counts as being where it made that call.
Registers programs_registers(pid_t thread, const Registers& registers) {
    const auto injected = InjectedCall::progress_of(thread, registers);
    return injected ? injected->registers : registers;
}

}  // namespace

/// "start-end permissions offset device inode    path"
Mapping Mapping::parse(std::string_view line) {
    const auto take = [&](char end) {
        const std::string_view field = line.substr(0, line.find(end));
        line.remove_prefix(std::min(field.size() + 1, line.size()));
        return field;
    };
    const auto take_number = [&](char end) { return parse_number<Address>(take(end), 16).value_or(0); };
    Mapping mapping;
    mapping.start = take_number('-');
    mapping.end = take_number(' ');
    const std::string_view permissions = take(' ');
    mapping.is_code = permissions.contains('x');
    mapping.is_writable = permissions.contains('w');
    mapping.is_shared = permissions.contains('s');
    mapping.offset = take_number(' ');
    mapping.file = line.substr(0, line.find(' ', line.find(' ') + 1));
    mapping.path = line.substr(std::min(line.find_first_not_of(' ', mapping.file.size()), line.size()));
    return mapping;
}

LiveProcess::LiveProcess(pid_t process, Pause pause)
    : process_(process), living_thread_(process), pause_(std::move(pause)), maps_(read_maps(process)) {
    if (maps_.empty()) maps_ = read_maps(living_thread_ = living_thread_of(process));
    program_ = executable_of(living_thread_);
    for (const std::string_view line : split(maps_, "\n")) mappings_.push_back(Mapping::parse(line));
}

std::string LiveProcess::resolve(std::string_view path) const { return path_through(living_thread_, path); }

/// The program can be opened even after it has been deleted.
std::string LiveProcess::path_to_open(const Mapping& mapping) const {
    return is_program(mapping) ? fmt::format("/proc/{}/exe", living_thread_) : resolve(mapping.path);
}

/// A rank of root's may have become somebody else, who must not choose what root loads.
bool LiveProcess::is_trusted() const {
    return ProcessStatus::of(living_thread_).users == ProcessStatus::of(getpid()).users;
}

std::string LiveProcess::read(Address address, std::size_t size) const {
    return read_memory(living_thread_, address, size);
}

std::vector<pid_t> LiveProcess::threads() const {
    return mappings_.empty() ? std::vector<pid_t>() : threads_of(process_);
}

pid_t LiveProcess::own_id_of(pid_t thread) const { return id_within_namespace(thread); }

std::string LiveProcess::name_of(pid_t thread) const { return own_name_of_thread(process_, thread); }

std::string LiveProcess::with_registers(pid_t thread, const UseRegisters& use) const {
    return pause_(thread, [&](const Registers& registers) { use(programs_registers(thread, registers)); });
}

std::optional<ArrivalMark> LiveProcess::arrival() const {
    if (!arrival_) arrival_ = ArrivalMark::read(living_thread_);
    return *arrival_;
}

bool LiveProcess::has_ended(pid_t thread) const { return ProcessStatus::of(thread).state == 'Z'; }

PauseHazard LiveProcess::pause_hazard(pid_t thread) const {
    const char state = ProcessStatus::of(thread).state;
    if (state == 'D') return PauseHazard::uninterruptible_sleep;
    const auto blocked = state == 'S' ? BlockedThread::read(thread) : std::nullopt;
    return blocked && blocked->call && !restarts_exactly(thread, *blocked->call)
               ? PauseHazard::call_would_be_cut
               : PauseHazard::none;
}

std::optional<SleepingThread> LiveProcess::find_asleep(pid_t thread) const {
    const auto before = times_run(thread);
    const auto blocked = BlockedThread::read(thread);
    if (!blocked) return std::nullopt;
    return SleepingThread{programs_registers(thread, blocked->registers()), *blocked, before};
}

bool LiveProcess::has_slept_since(pid_t thread, const SleepingThread& seen) const {
    return seen.times_run ? times_run(thread) == seen.times_run : BlockedThread::read(thread) == seen.blocked;
}

}  // namespace debugger_stop
