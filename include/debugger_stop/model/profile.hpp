#pragma once

#include "debugger_stop/base/pool.hpp"
#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

/// How one rank has spent a series of looks.
struct RankProfile {
    enum class Motion : std::uint8_t {
        unknown,
        none,      ///< It waits or spins, and changes nothing.
        computes,  ///< Its place or its variables change.
        advances,  ///< It completes MPI calls, or writes output.
    };

    /// The commonest of one kind of thing that it was found doing.
    struct Pastime {
        /// In MPI the call. Outside, what follows "waits" if it was asleep: "in read(standard input)".
        std::string what;
        std::string beyond;  ///< If it waits for a thread or a child: "; that waits in pause".
        Pool<Frame>::Id place = Pool<Frame>::none;  ///< The innermost frame of the program's own.
        std::uint32_t samples = 0;
        WIRE_FIELDS(what, beyond, place, samples)
    };

    Rank rank = 0;
    ProcessState state = ProcessState::running;
    Motion motion = Motion::unknown;
    std::string remark;  ///< The cause of its crash, or why its motion is unknown.
    std::uint32_t samples = 0;
    std::uint32_t samples_in_call = 0;
    Pastime in_call;
    Pastime outside_calls;
    WIRE_FIELDS(rank, state, motion, remark, samples, samples_in_call, in_call, outside_calls)

    bool is_mostly_in_call() const { return samples_in_call * 2 > samples; }
    const Pastime& commonest() const { return is_mostly_in_call() ? in_call : outside_calls; }
};

struct Profiles {
    std::vector<RankProfile> ranks;
    Pool<Frame> places;
    WIRE_FIELDS(ranks, places)

    /// Throws, and adds no rank, if `other` refers to a place that it lacks.
    void append(Profiles other) {
        const std::vector<Pool<Frame>::Id> ours = places.add(other.places);
        for (RankProfile& profile : other.ranks) renumber(profile, ours);
        ranks.insert(ranks.end(), std::move_iterator(other.ranks.begin()),
                     std::move_iterator(other.ranks.end()));
    }

    static void renumber(RankProfile& profile, const std::vector<Pool<Frame>::Id>& ids) {
        profile.in_call.place = ids.at(profile.in_call.place);
        profile.outside_calls.place = ids.at(profile.outside_calls.place);
    }
};

}  // namespace debugger_stop
