// What we ask of Slurm's library. Every difference between Slurm's versions is in slurm.cpp.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/rank.hpp"

namespace debugger_stop::slurm {

/// "n[1-3],gpu7", sorted and without repeats.
std::string fold_hosts(const std::vector<std::string>& hosts);

/// The reverse of fold_hosts, in the list's order. Throws if `list` is malformed.
std::vector<std::string> expand_hosts(const std::string& list);

/// The NodeAddr of a NodeName, or nothing for a name that slurm.conf lacks.
std::optional<std::string> node_address(const std::string& node);

struct PortRange {
    std::uint16_t first = 0;
    std::uint16_t last = 0;
};

/// SrunPortRange, if the site has set it.
std::optional<PortRange> srun_port_range();

/// Whether the site's nodes talk IPv6.
bool uses_ipv6();

/// Does what scancel --signal does. Returns false if Slurm refused.
bool signal_step(StepId step, int signal);

/// An allocation: a whole job, or one component of a heterogeneous one.
struct Job {
    std::uint32_t id = 0;
    std::uint32_t leader = 0;  ///< Its own id, unless it is a later component.
    std::uint32_t het_group = 0;
    bool is_suspended = false;
};

/// Throws if Slurm does not know it.
Job load_job(std::uint32_t id);

/// A copy that Slurm's xfree can free.
char* duplicate_for_slurm(const char* text);

}  // namespace debugger_stop::slurm
