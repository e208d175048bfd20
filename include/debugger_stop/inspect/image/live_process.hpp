#pragma once

#include "debugger_stop/inspect/image/process_image.hpp"

namespace debugger_stop {

/// A process that runs on this node, read through /proc.
class LiveProcess final : public ProcessImage {
public:
    /// Takes the id of any of its threads.
    explicit LiveProcess(pid_t process, Pause pause = pause_by_attaching);

    std::string resolve(std::string_view path) const override;
    bool is_trusted() const override;
    std::string read(Address address, std::size_t size) const override;

    pid_t main_thread() const override { return process_; }
    std::vector<pid_t> threads() const override;
    pid_t own_id_of(pid_t thread) const override;
    std::string name_of(pid_t thread) const override;
    std::string with_registers(pid_t thread, const UseRegisters& use) const override;
    std::optional<ArrivalMark> arrival() const override;
    bool has_ended(pid_t thread) const override;
    PauseHazard pause_hazard(pid_t thread) const override;
    std::optional<SleepingThread> find_asleep(pid_t thread) const override;
    bool has_slept_since(pid_t thread, const SleepingThread& seen) const override;

private:
    std::string path_to_open(const Mapping& mapping) const override;

    pid_t process_;
    pid_t living_thread_;  ///< /proc shows no memory for a main thread that has called pthread_exit.
    Pause pause_;
    std::string maps_;
    mutable std::optional<std::optional<ArrivalMark>> arrival_;  ///< Once it has been read.
};

}  // namespace debugger_stop
