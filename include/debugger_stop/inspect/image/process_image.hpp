#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "debugger_stop/os/arrival_mark.hpp"
#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/os/pause.hpp"
#include "debugger_stop/os/system_call.hpp"

namespace debugger_stop {

struct Mapping {
    Address start = 0;
    Address end = 0;
    std::uint64_t offset = 0;
    bool is_code = false;
    std::string_view
        file;  ///< The same for all mappings of one file: its device and inode, or else its path.
    std::string_view path;
    bool is_writable = false;
    bool is_shared = false;

    /// Without the remark that the file has been deleted.
    std::string_view path_on_disk() const {
        constexpr std::string_view remark = " (deleted)";
        return path.substr(0, path.size() - (path.ends_with(remark) ? remark.size() : 0));
    }

    /// Takes a line of /proc/PID/maps, which must outlast it.
    static Mapping parse(std::string_view line);
};

/// A file that a process has mapped, opened for reading.
struct MappedFile {
    Fd file;
    std::string name;  ///< As the process knows it.
    Fd root;  ///< The process's "/", where its debug files are looked for, perhaps after it has gone.
    /// For a copy of a process's memory, whose pointers are relocated: where it was loaded.
    Address loaded_at = 0;
    bool is_program = false;

    MappedFile duplicate() const;
};

/// A thread that sleeps in the kernel, as seen without stopping it.
struct SleepingThread {
    Registers registers;  ///< Only some are known.
    BlockedThread blocked;
    std::optional<std::uint64_t> times_run;
};

/// What a pause would meet in a thread.
enum class PauseHazard { none, uninterruptible_sleep, call_would_be_cut };

/// A process's mappings, memory, threads and registers, live or from a core file. All inspection reads
/// through this. The mappings are read once, when the image is made.
class ProcessImage {
public:
    static constexpr std::string_view vdso = "[vdso]";

    ProcessImage(const ProcessImage&) = delete;
    virtual ~ProcessImage() = default;

    /// By address. Empty if the process has gone, or we may not look.
    std::span<const Mapping> mappings() const { return mappings_; }
    const Mapping* mapping_at(Address address) const;
    const std::string& program() const { return program_; }

    /// Whether this maps the process's program, as opposed to a library.
    bool is_program(const Mapping& mapping) const { return !program_.empty() && mapping.path == program_; }

    /// Why its threads do not show where the program is. Empty if they do.
    std::string_view why_opaque() const {
        return program_.contains("/valgrind/") ? "it runs under valgrind, whose stacks cannot be read" : "";
    }

    /// A file that has been deleted or replaced is rebuilt from memory, as far as that has it.
    MappedFile open(const Mapping& mapping) const;
    /// Differs between two files, and between two contents of a file that was rewritten in place.
    std::string version_of(const Mapping& mapping) const;
    /// A path of the process's, as we can open it.
    virtual std::string resolve(std::string_view path) const = 0;
    /// Whether we may load a library that the process names, which runs code of its choice with our rights.
    virtual bool is_trusted() const = 0;

    /// As much of the range as is readable.
    virtual std::string read(Address address, std::size_t size) const = 0;

    virtual pid_t main_thread() const = 0;
    virtual std::vector<pid_t> threads() const = 0;
    /// What the thread itself gets from gettid(), which differs in a pid namespace.
    virtual pid_t own_id_of(pid_t thread) const { return thread; }

    /// Empty unless the thread has a name of its own in the kernel.
    virtual std::string name_of(pid_t /*thread*/) const { return ""; }

    /// Keeps the thread still while it calls `use`. Returns why it could not, or nothing.
    virtual std::string with_registers(pid_t thread, const UseRegisters& use) const = 0;

    /// The thread that a command has brought to where it is, if the process is still stopped there.
    virtual std::optional<ArrivalMark> arrival() const { return std::nullopt; }

    // Only a live process has threads that end or sleep, and that a pause can disturb.
    virtual bool has_ended(pid_t /*thread*/) const { return false; }
    virtual PauseHazard pause_hazard(pid_t /*thread*/) const { return PauseHazard::none; }
    virtual std::optional<SleepingThread> find_asleep(pid_t /*thread*/) const { return std::nullopt; }
    virtual bool has_slept_since(pid_t /*thread*/, const SleepingThread& /*seen*/) const { return false; }

protected:
    ProcessImage() = default;
    virtual std::string path_to_open(const Mapping& mapping) const { return resolve(mapping.path); }

    const Mapping* start_of_file(const Mapping& mapping) const;
    bool is_mapped_file(const Fd& file, const Mapping& mapping) const;

    std::vector<Mapping> mappings_;
    std::string program_;

private:
    std::string first_page_of(const Mapping& mapping) const;

    void copy_from_memory(const Mapping& mapping, MappedFile& copy) const;
};

}  // namespace debugger_stop
