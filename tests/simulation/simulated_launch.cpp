// Usage: simulated-launch NODES RANKS-PER-NODE
// Drives the real starter with simulated helpers on loopback. Prints the milliseconds from the first helper's
// call until the last has heard that the table is published, and the bytes a rank that the starter added.

#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/starter.hpp"
#include "tests/simulation/stand_in_srun.hpp"

namespace debugger_stop::testing {
namespace {

struct SimulatedHelper {
    Fd socket;
    FrameReader frames;

    void send(const HelperMessage& message) const {
        if (!write_all(socket.get(), frame(encode(message)))) throw_errno("write");
    }
    StarterMessage receive() {
        while (true) {
            if (const auto payload = frames.next()) return decode<StarterMessage>(*payload);
            std::array<char, 4096> buffer;
            const ssize_t size = read(socket.get(), buffer.data(), buffer.size());
            if (size <= 0) throw Error("the starter hung up");
            frames.feed({buffer.data(), static_cast<std::size_t>(size)});
        }
    }
};

void play_helpers(const Contact& contact, unsigned nodes, unsigned ranks_per_node) {
    raise_descriptor_limit();
    std::vector<SimulatedHelper> helpers;
    const auto start = std::chrono::steady_clock::now();
    for (unsigned node = 0; node < nodes; ++node) {
        helpers.push_back({call_starter(contact)});
        helpers.back().send(hello_of(node, ranks_per_node));
    }
    for (SimulatedHelper& helper : helpers) {
        const Plan plan = std::get<Plan>(helper.receive());
        Report report;
        for (const Rank rank : plan.ranks) {
            report.ranks.push_back({rank, static_cast<pid_t>(100'000 + rank % ranks_per_node),
                                    ProcessState::stopped, "/home/user1/projects/solver/build/app"});
        }
        helper.send(LaunchNews{report});
    }
    for (SimulatedHelper& helper : helpers)
        std::get<Published>(std::get<LaunchOrder>(helper.receive()).order);
    fmt::print("{} ",
               std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    std::fflush(stdout);
    for (const SimulatedHelper& helper : helpers) helper.send(Finished{});
}

double peak_bytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

int simulate(unsigned nodes, unsigned ranks_per_node) {
    const Spawn spawn = pretend_to_launch(nodes, ranks_per_node);
    const double before = peak_bytes();
    Settings settings{.stop = true};
    Starter starter;
    starter.configure(settings);

    const pid_t helpers = check(fork(), "fork");
    if (helpers == 0) {
        closefrom(3);
        play_helpers(published_contact(), nodes, ranks_per_node);
        _exit(0);
    }
    starter.launch([&] { return settings; }, spawn);
    int status = 0;
    waitpid(helpers, &status, 0);
    starter.finish();
    fmt::print("{}\n", (peak_bytes() - before) / static_cast<double>(spawn.rank_count));
    return status == 0 && !starter.has_failed() ? 0 : 1;
}

}  // namespace
}  // namespace debugger_stop::testing

int main(int argc, char** argv) try {
    if (argc != 3) throw debugger_stop::Error("usage: simulated-launch NODES RANKS-PER-NODE");
    debugger_stop::slurm::initialize();
    return debugger_stop::testing::simulate(std::stoi(argv[1]), std::stoi(argv[2]));
} catch (const std::exception& error) {
    std::fprintf(stderr, "simulated-launch: %s\n", error.what());
    return 1;
}
