// libFuzzer target: a real starter and a real helper session each get the input from their peer's socket.
// The first byte chooses the side, and whether a valid opening comes first, so that later states are reached.

#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/starter.hpp"
#include "stepd_helper/session.hpp"
#include "tests/simulation/stand_in_srun.hpp"

namespace {
std::atomic<bool> has_complained;
}  // namespace

// These replace Slurm's, to keep the fuzzer's output readable.
extern "C" void slurm_info(const char* /*format*/, ...) {}
extern "C" void slurm_spank_log(const char* /*format*/, ...) {}
extern "C" void slurm_error(const char* /*format*/, ...) { has_complained = true; }

namespace debugger_stop::testing {
namespace {

constexpr unsigned fuzzed_ranks = 2;

void feed_starter(const std::string& bytes) {
    const Spawn spawn = pretend_to_launch(1, fuzzed_ranks);
    has_complained = false;
    Settings settings{.stop = true, .timeout = Duration(1)};
    Starter starter;
    starter.configure(settings);
    const Fd helper = call_starter(published_contact());
    starter.launch([&] { return settings; }, spawn);
    // An empty frame is malformed, so the starter hangs up or complains once it has read all that came
    // before.
    if (write_all(helper.get(), bytes + frame(""))) {
        for (pollfd hangup{helper.get(), POLLRDHUP, 0}; !has_complained && poll(&hangup, 1, 1) == 0;) {
        }
    }
    starter.finish();
}

/// Returns the other end of a socket that holds `bytes` and then ends.
Fd socket_holding(const std::string& bytes, Fd& keep_open) {
    std::array<int, 2> ends{};
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
    keep_open = Fd(ends[0]);
    if (!write_all(ends[0], bytes)) throw_errno("write");
    shutdown(ends[0], SHUT_WR);
    return Fd(ends[1]);
}

void feed_helper(const std::string& bytes) {
    constexpr pid_t beyond_any_pid = 1 << 30;
    Fd starter;
    Fd stepd;
    StoppedTasks stopped{.starter = socket_holding(bytes, starter)};
    for (unsigned i = 0; i < fuzzed_ranks; ++i) stopped.tasks.emplace_back(beyond_any_pid);
    const Fd from_stepd = socket_holding("", stepd);
    try {
        Session(std::move(stopped), from_stepd.get()).run();
    } catch (const Error&) {  // Its way of refusing.
    }
}

std::string valid_opening(bool for_starter, unsigned messages) {
    std::string opening;
    if (!for_starter) {
        const Plan plan{std::string(Contact::Token().size(), '\0'), {0, 1}, RankSet::first(1)};
        return messages > 0 ? frame(encode<StarterMessage>(plan)) : "";
    }
    const Report report{{{0, 1, ProcessState::stopped, "/app"}, {1, 2, ProcessState::stopped, "/app"}}};
    if (messages > 0) opening += frame(encode<HelperMessage>(hello_of(0, fuzzed_ranks)));
    if (messages > 1) opening += frame(encode<HelperMessage>(LaunchNews{report}));
    return opening;
}

}  // namespace
}  // namespace debugger_stop::testing

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    using namespace debugger_stop;
    [[maybe_unused]] static const bool prepared = (slurm::initialize(), true);
    for (const int signal : {SIGPIPE, slurm::signal_that_ends_a_step()}) std::signal(signal, SIG_IGN);
    if (size == 0) return 0;

    const bool for_starter = (data[0] & 1) != 0;
    std::string bytes = testing::valid_opening(for_starter, data[0] >> 1 & 3);
    // MessagePack never uses 0xc1, so it can separate messages. A helper also gets some input unframed.
    const std::string_view input(data + 1, size - 1);
    if (!for_starter && (data[0] & 8) != 0) {
        bytes += input;
    } else {
        for (const std::string_view message : split(input, "\xc1")) bytes += frame(message);
    }
    for_starter ? testing::feed_starter(bytes) : testing::feed_helper(bytes);
    return 0;
}
