#pragma once

#include <span>

#include "debugger_stop/model/process_table.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "spank/mpir.hpp"

namespace debugger_stop {

/// Keeps track of which helper has which ranks, and of who has not been heard from. Does no input or output.
/// Whatever does not add up makes a call throw.
class Barrier {
public:
    using HelperId = std::size_t;

    struct Helper {
        Hello hello;
        std::vector<Rank> ranks;
        bool has_reported = false;
        bool is_lost = false;
        unsigned silent_beats = 0;
    };

    /// The nodes that are holding up the launch, by cause.
    struct Stragglers {
        std::vector<std::string> absent;
        std::vector<std::string> lost;
        std::vector<std::string> silent;

        bool any() const { return !absent.empty() || !lost.empty() || !silent.empty(); }
    };

    Barrier(ProcessTable& table, std::size_t rank_count, std::vector<std::string> nodes);

    HelperId admit(Hello hello);
    bool all_are_present() const { return tasks_present_ == rank_count_; }

    /// Fills the table, and learns each task's rank, from srun's table. That has a node's address in place of
    /// its name at sites with mpir_use_nodeaddr.
    void assign_ranks(std::span<const MPIR_PROCDESC> srun_table,
                      const std::function<std::string(const std::string&)>& address_of);
    bool has_ranks() const { return !table_.entries.empty(); }

    void record(HelperId id, const Report& report);
    bool all_have_reported() const { return has_ranks() && reported_ == helpers_.size(); }

    void heard_from(HelperId id) { helpers_.at(id).silent_beats = 0; }
    void lose(HelperId id) { helpers_.at(id).is_lost = true; }

    /// Time is counted in beats, not by the clock, because a debugger may keep srun stopped for minutes.
    void beat(bool tasks_are_forked);
    Stragglers stragglers(bool step_has_ended) const;

    /// While some nodes keep the others' ranks waiting: a few of them every few beats, to ask Slurm about.
    std::vector<std::string> nodes_to_inquire_after() const;

    const std::vector<Helper>& helpers() const { return helpers_; }

private:
    std::vector<std::string> absent_nodes() const;

    ProcessTable& table_;
    std::size_t rank_count_;
    std::vector<std::string> nodes_;
    std::vector<Helper> helpers_;
    std::size_t tasks_present_ = 0;
    std::size_t reported_ = 0;
    unsigned beats_without_arrival_ = 0;
    unsigned overdue_beats_ = 0;  ///< Of those, the ones since Slurm has forked every task.
};

}  // namespace debugger_stop
