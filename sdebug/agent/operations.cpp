#include "sdebug/agent/operations.hpp"

#include "debugger_stop/inspect/pytorch/process_groups.hpp"
#include "debugger_stop/inspect/runtimes/activity_reader.hpp"

namespace debugger_stop {

Activities OperationsReader::read(NodeStep& step, bool with_calls) {
    std::map<Rank, std::vector<pid_t>> processes;
    for (const SelectedProcess& selected : step.processes())
        find_processes(selected.process.pid(), processes[selected.member.rank]);

    ActivityReader reader(with_calls);
    for (const SelectedProcess& selected : step.processes()) {
        const Rank rank = selected.member.rank;
        const auto found = processes.extract(rank);
        if (!found) continue;
        const Process process(found.mapped().empty() ? selected.process.pid() : found.mapped().front());
        const LiveProcess image = step.image_of(process.pid());
        AddressSpace space(image, binaries_);
        Runtime* runtime = runtimes_.find(space);
        if (const std::string cause = process.why_unreadable(); !cause.empty()) {
            step.add_gap(rank, cause);
        } else if (!image.why_opaque().empty()) {
            reader.add_unreadable(rank, std::string(image.why_opaque()));
        } else if (runtime == nullptr) {
            reader.add_unreadable(
                rank, PythonProcess::find(space)
                          ? "no MPI library is loaded in it, and it is in no process group of PyTorch's"
                          : "no MPI library is loaded in it");
        } else if (found.mapped().size() > 1) {
            reader.add_unreadable(rank, "it is several parallel processes, of a launcher that is not known");
        } else {
            reader.read(rank, space, *runtime,
                        selected.crash || step.state_of(process) != ProcessState::running);
        }
        release_late_threads();
    }
    return reader.take_result();
}

/// The children that such a process forks have its library too, but are no ranks.
void OperationsReader::find_processes(pid_t pid, std::vector<pid_t>& found) {
    const LiveProcess image(pid);
    AddressSpace space(image, binaries_);
    if (runtimes_.find(space) != nullptr) return found.push_back(pid);
    for (const pid_t child : children_of(pid)) find_processes(child, found);
}

Activities read_pytorch_ranks(NodeStep& step, BinaryCache& binaries) {
    ActivityReader reader(true);
    PyTorch pytorch;
    for (const SelectedProcess& selected : step.processes()) {
        for (const pid_t pid : family_of(selected.process.pid())) {
            const LiveProcess image = step.image_of(pid);
            AddressSpace space(image, binaries);
            if (!has_process_group(space)) continue;
            reader.read(selected.member.rank, space, pytorch, false);
            release_late_threads();
            break;
        }
    }
    return reader.take_result();
}

}  // namespace debugger_stop
