// sdebug snapshot, which srun also runs for --debugger-report.
#include <sys/signalfd.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <csignal>

#include "debugger_stop/analysis/odd_ranks.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/explanation.hpp"
#include "debugger_stop/formats/page.hpp"
#include "debugger_stop/formats/saved.hpp"
#include "debugger_stop/os/file.hpp"
#include "sdebug/commands/invocation.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/saved/folder.hpp"
#include "sdebug/saved/gather.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {
namespace {

constexpr Duration time_for_cores = saving_timeout - std::chrono::minutes(3);

/// What a disk is to have left, for the job's own output.
constexpr std::uint64_t room_to_leave = 64 << 20;

/// Turns the signals that end a program into an error in a connection's loop, so that no draft is left behind
/// and a report is saved with what it has.
class EndingSignals {
public:
    EndingSignals() : signals_(check(signalfd(-1, &set_, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd")) {
        sigprocmask(SIG_BLOCK, &set_, nullptr);
    }
    EndingSignals(const EndingSignals&) = delete;
    ~EndingSignals() { sigprocmask(SIG_UNBLOCK, &set_, nullptr); }

    Watch watch(EventLoop& loop) {
        return {loop, signals_.get(), [this] {
                    signalfd_siginfo info{};
                    std::ignore = read(signals_.get(), &info, sizeof info);
                    throw Error("interrupted by {}", signal_name(static_cast<int>(info.ssi_signo)));
                }};
    }

private:
    sigset_t set_ = signal_set({SIGINT, SIGTERM, SIGHUP});
    Fd signals_;
};

RankSet ranks_with_cores(const Cores& cores) {
    RankSet ranks;
    for (const Core& core : cores.ranks) ranks.insert(core.rank);
    return ranks;
}

/// Adds the ranks that get none to `missing`.
Cores save_cores(Connection& connection, const RankSet& wanted, const std::string& folder, Missing& missing) {
    const auto ask = [&](const RankSet& ranks, const WriteCores& question) {
        Snapshot answer = connection.ask({ranks}, question);
        answer.missing.add(answer.exited, has_exited_reason);
        missing.add(answer.missing);
        return std::move(answer.cores);
    };
    const Cores measured = ask(wanted, {folder, true});
    if (measured.ranks.empty()) return {};
    const RankSet ranks = ranks_with_cores(measured);
    std::uint64_t bytes = 0;
    for (const Core& core : measured.ranks) bytes += core.bytes;

    struct statvfs disk{};
    check(statvfs(folder.c_str(), &disk), "cannot tell the free space");
    if (const std::uint64_t free = std::uint64_t{disk.f_bavail} * disk.f_frsize; bytes + room_to_leave > free)
        throw Error("the cores would take {} and leave less than {} of the {} that are free",
                    size_text(bytes), size_text(room_to_leave), size_text(free));

    warn(
        fmt::format("writing the core{} of {}, up to {}; a core has all of a rank's memory, its environment "
                    "and secrets too",
                    ranks.size() > 1 ? "s" : "", ranks.described(), size_text(bytes)));
    Cores written = ask(ranks, {folder, false, time_for_cores});
    if (!written.ranks.empty()) {
        const Core longest = std::ranges::max(written.ranks, {}, &Core::pause_in_microseconds);
        warn(fmt::format("a rank was paused for at most {:.0f} ms",
                         static_cast<double>(longest.pause_in_microseconds) / 1000));
    }
    return written;
}

class Saving {
public:
    explicit Saving(const Invocation& invocation) : invocation_(invocation), options_(invocation.save) {
        if (options_.is_of_a_report) facts_ = from_saved(read_to_end(STDIN_FILENO).value_or(""));
    }

    ExitStatus run() {
        options_.is_of_a_report ? add_to_report() : look();
        const Explanation explanation = explain(facts_);
        const Json verdict = to_json(facts_, explanation);
        draft_->write(facts_file, to_saved(facts_, verdict));
        draft_->write(page_file, snapshot_html(facts_, explanation, read_source));
        if (options_.cores) add_cores(explanation.culprits, verdict);
        signal_watch_.reset();
        connection_.reset();

        // A node that was lost may have left a part of one.
        draft_->remove_cores_but(ranks_with_cores(facts_.cores));
        const std::string folder = draft_->commit();
        for (const Gap& gap : coreless_.gaps())
            warn(fmt::format("no core of {}: {}", gap.ranks.described(), printable(gap.reason)));
        tell_of(folder, verdict);
        if (options_.is_of_a_report) return ExitStatus::done;
        return conclude(facts_) == ExitStatus::done && coreless_.gaps().empty() ? ExitStatus::done
                                                                                : ExitStatus::partly_done;
    }

private:
    void connect() {
        connection_ = connect_to_chosen_step(invocation_);
        if (!signals_) signals_.emplace();
        signal_watch_.emplace(signals_->watch(connection_->loop()));
    }

    void look() {
        connect();
        draft_.emplace(options_.folder, false);

        facts_ = gather_facts(*connection_, invocation_);
        if (facts_.stacks.stacks.empty()) {
            conclude(facts_);
            throw Error("no rank could be read, so nothing is saved");
        }
    }

    /// The step may be ending, or Slurm may start no other. What srun has seen is saved in any case.
    void add_to_report() {
        signals_.emplace();
        draft_.emplace(options_.folder, true);
        Snapshot later;
        try {
            connect();
            later = gather_facts(*connection_, invocation_);
        } catch (const std::exception& error) {
            later.missing.add(RankSet::first(facts_.rank_count), error.what());
            trouble_ = error.what();
        }
        facts_ = combined(std::move(facts_), std::move(later));
    }

    /// Whatever fails here costs only the cores.
    void add_cores(const RankSet& culprits, const Json& verdict) {
        const RankSet wanted = options_.cores->is_odd
                                   ? choose_odd_ranks(facts_.stacks, culprits, CoreChoice::most_odd)
                                   : options_.cores->ranks.common(facts_.chosen());
        if (options_.cores->ranks != RankSet::all())
            coreless_.add(options_.cores->ranks.without(wanted), "the snapshot has no such rank");
        try {
            if (!trouble_.empty()) throw Error("{}", trouble_);
            facts_.cores = save_cores(*connection_, wanted, draft_->path(), coreless_);
            draft_->write(facts_file, to_saved(facts_, verdict));
        } catch (const std::exception& error) {
            facts_.cores = {};

            Missing rest;
            rest.add(wanted, error.what());
            coreless_.add(rest);
        }
    }

    void tell_of(const std::string& folder, const Json& verdict) const {
        if (invocation_.format == Format::json) {
            Json json = json_object(facts_);
            json.update({{"folder", folder},
                         {"verdict", verdict["verdict"]},
                         {"cores", ranks_with_cores(facts_.cores).to_string()},
                         {"missing_cores", to_json(coreless_)}});
            return print(to_text(json) + '\n');
        }
        if (!options_.is_of_a_report) print(verdict["summary"].get<std::string>() + '\n');
        const bool needs_quotes = folder.find_first_of(" \"'$&()*;<>?[\\`|!{") != std::string::npos;
        print(fmt::format("saved in {}: open its {}, or use sdebug why --from {}\n", printable(folder),
                          page_file,
                          printable(needs_quotes ? "'" + replaced(folder, "'", R"('\'')") + "'" : folder)));
    }

    const Invocation& invocation_;
    const SaveOptions& options_;
    std::optional<EndingSignals> signals_;
    std::optional<DraftFolder> draft_;
    std::shared_ptr<Connection> connection_;
    std::optional<Watch> signal_watch_;
    Snapshot facts_;
    std::string trouble_;
    Missing coreless_;
};

}  // namespace

ExitStatus run_snapshot(const Invocation& invocation) { return Saving(invocation).run(); }

}  // namespace debugger_stop
