#include "sdebug/agent/serve.hpp"

#include <unistd.h>

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/inspect/symbols/code_namer.hpp"
#include "debugger_stop/wire/lines.hpp"
#include "sdebug/agent/checks.hpp"
#include "sdebug/agent/control.hpp"
#include "sdebug/agent/cores.hpp"
#include "sdebug/agent/find_ranks.hpp"
#include "sdebug/agent/gdb/debug_server.hpp"
#include "sdebug/agent/lockstep.hpp"
#include "sdebug/agent/operations.hpp"
#include "sdebug/agent/sdebug_link.hpp"
#include "sdebug/agent/stacks.hpp"
#include "sdebug/agent/values.hpp"
#include "sdebug/agent/watch_relay.hpp"

namespace debugger_stop {
namespace {

class Agent {
public:
    void run(const Request& first) {
        serve(first);
        const auto on_message = [this, us = node_name()](const std::string& node, std::string_view message) {
            if (node == us || node == every_node) handle(decode<FrontMessage>(message));
        };
        const auto on_damage = [this](const std::string&, const std::string&) { end(); };
        const Stream input(
            loop_, Fd(STDIN_FILENO),
            [&](std::string_view bytes) { lines_.feed(bytes, on_message, on_damage); }, [this] { end(); });
        loop_.run();
    }

private:
    void handle(FrontMessage message) {
        std::visit(Overloaded{
                       [this](Request& request) { serve(request); },
                       [this](Interrupt&) {
                           if (is_running_ranks_) lockstep_->interrupt();
                       },
                       [this](WatchData& data) { watches_.handle(data); },
                       [this](auto& for_debugger) {
                           if (debug_server_) debug_server_->handle(std::move(for_debugger));
                       },
                   },
                   message);
    }

    void serve(const Request& request) {
        if (!request.nodes.empty() && !std::ranges::contains(request.nodes, node_name())) return;
        std::optional<Answer> reply;
        try {
            reply = std::visit(
                [&](const auto& question) { return std::optional<Answer>(answer(request, question)); },
                request.question);
        } catch (const std::exception& error) {
            reply = {Failure{error.what()}};
        }
        if (reply) send(std::move(*reply), request.number);
    }

    void send(Answer reply, std::uint32_t number) {
        reply.number = number;
        tell_sdebug(reply);
        release_late_threads_soon();
    }

    static bool has_unsettled_launcher(const Request& request, const RankList& ranks) {
        return request.resolver.kind == RankResolver::Kind::unknown && have_launched_ranks(ranks);
    }

    /// Calls `work` with the ranks as they are now.
    template <typename Work>
    static Answer with_ranks(const Request& request, Work work) {
        HelperLink helper = HelperLink::serving(request);
        const RankList ranks = find_ranks(helper, request);
        if (has_unsettled_launcher(request, ranks)) return {HasLauncher{}};
        NodeStep step(helper, ranks, request.selection, request.resolver.launch);
        Result result = work(step);
        return step.answer(std::move(result));
    }

    static Answer answer(const Request& /*request*/, const Ping& /*ping*/) { return {Done{}}; }

    static Answer answer(const Request& /*request*/, const CheckNode& check) { return {check_node(check)}; }

    static Answer answer(const Request& request, const FindLaunches& question) {
        return {survey_launches(request, question)};
    }

    static Answer answer(const Request& request, const ListRanks& /*question*/) {
        return with_ranks(request, list_ranks);
    }

    static Answer answer(const Request& request, const SetState& question) {
        return with_ranks(request, [&](NodeStep& step) { return set_state(step, question); });
    }

    Answer answer(const Request& request, const TakeStacks& question) {
        BinaryCache& binaries = question.variables.any() ? sources_.binaries : binaries_;
        return with_ranks(request, [&](NodeStep& step) {
            return take_stacks(step, question, binaries, &sources_.variables);
        });
    }

    Answer answer(const Request& request, const ReadValues& question) {
        return with_ranks(request, [&](NodeStep& step) { return read_values(step, question, sources_); });
    }

    Answer answer(const Request& /*request*/, const ReadCoreValues& question) {
        return read_core_values(question, sources_);
    }

    Answer answer(const Request& request, const WriteCores& question) {
        return with_ranks(request, [&](NodeStep& step) { return write_cores(step, question, binaries_); });
    }

    /// Gives nothing if the answer is to come later.
    std::optional<Answer> answer(const Request& request, const RunRanks& /*question*/) {
        if (lockstep_ && lockstep_->is_tracing())
            throw Error("a rank has yet to stop for an earlier command");
        HelperLink helper = HelperLink::serving(request);
        const RankList ranks = find_ranks(helper, request);
        if (has_unsettled_launcher(request, ranks)) return Answer{HasLauncher{}};

        if (!cleaner_) {
            cleaner_.emplace();
            tell_sdebug(
                DebugTrap{});  // sdebug can interrupt only a step of which it has heard from every node.
        }
        const auto on_done = [this, number = request.number](Answer reply) {
            is_running_ranks_ = false;
            send(std::move(reply), number);
            loop_.post([this] {
                if (!is_running_ranks_ && lockstep_ && !lockstep_->is_tracing()) lockstep_.reset();
                if (is_ending_) loop_.stop();
            });
        };
        lockstep_.emplace(loop_, std::move(helper), ranks, request,
                          Lockstep::Shared{sources_, scanner_, *cleaner_}, on_done);
        is_running_ranks_ = true;
        return std::nullopt;
    }

    Answer answer(const Request& request, const ReadOperations& question) {
        if (!operations_) operations_.emplace(question.timeout);
        return with_ranks(request,
                          [&](NodeStep& step) { return operations_->read(step, question.with_calls); });
    }

    Answer answer(const Request& request, const NameCode& question) {
        const auto processes = [&] {
            if (node_name().empty()) return std::vector<pid_t>();
            HelperLink helper = HelperLink::serving(request);
            return NodeStep(helper, request).all_processes();
        };
        return {CodeNames{namer_.name(for_this_node(question.files), question.with_lines, question.timeout,
                                      binaries_, processes)}};
    }

    Answer answer(const Request& /*request*/, const PrepareToName& question) {
        namer_.prefetch_libc(question.with_lines);
        return {Done{}};
    }

    Answer answer(const Request& request, const Debug& /*question*/) {
        if (request.resolver.kind == RankResolver::Kind::unknown &&
            have_launched_ranks(find_ranks(HelperLink::serving(request), request)))
            return {HasLauncher{}};
        const auto drop_when_idle = [this] {
            loop_.post([this] {
                debug_server_.reset();
                if (is_ending_) loop_.stop();
            });
        };
        if (debug_server_.emplace(loop_, request, drop_when_idle).is_idle()) drop_when_idle();
        return debug_server_->answer();
    }

    Answer answer(const Request& request, const StartWatch& question) {
        const RankList known = HelperLink::serving(request).rank_list();
        return with_ranks(request,
                          [&](NodeStep& step) { return watches_.start(step, known, request, question); });
    }

    Answer answer(const Request& request, const CleanUpWatch& question) {
        return with_ranks(request, [&](NodeStep& step) { return clean_up_watch(step, question, scanner_); });
    }

    static Answer answer(const Request& /*request*/, const RemoveTraps& question) {
        PlantedTraps traps;
        for (const TrapList& trap : for_this_node(question.traps)) traps.add(trap);
        traps.remove_all();
        return {Done{}};
    }

    /// A thread that did not stop in time must not stay stopped while we wait for the next request.
    void release_late_threads_soon() {
        release_late_threads();
        if (has_late_threads())
            late_threads_.after(std::chrono::milliseconds(5), [this] { release_late_threads_soon(); });
    }

    void end() {
        is_ending_ = true;
        if (is_running_ranks_) return lockstep_->abandon();
        debug_server_ ? debug_server_->end_all() : watches_.end_all([this] { loop_.stop(); });
    }

    EventLoop loop_;
    LineReader lines_;
    Timer late_threads_{loop_};
    BinaryCache binaries_{Binary::SymbolSource::own_file};
    CodeNamer namer_;
    std::optional<OperationsReader> operations_;
    std::optional<DebugServer> debug_server_;
    SourceCaches sources_;
    ProgramScanner scanner_{sources_.binaries};
    std::optional<BreakpointCleaner> cleaner_;
    std::optional<Lockstep> lockstep_;
    WatchRelay watches_{loop_};
    bool is_running_ranks_ = false;
    bool is_ending_ = false;
};

}  // namespace

void serve_sdebug(const Request& first) { Agent().run(first); }

}  // namespace debugger_stop
