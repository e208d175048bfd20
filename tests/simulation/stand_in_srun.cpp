#include "tests/simulation/stand_in_srun.hpp"

#include <cstdlib>
#include <cstring>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/socket.hpp"
#include "debugger_stop/slurm/api.hpp"

extern "C" {
MPIR_PROCDESC* MPIR_proctable;
int MPIR_proctable_size;
volatile int MPIR_debug_state;
volatile int MPIR_being_debugged;
void MPIR_Breakpoint() {}  // NOLINT(readability-identifier-naming)
}

namespace debugger_stop::testing {

Hello hello_of(unsigned node, unsigned ranks_per_node) {
    Hello hello{.node = fmt::format("node{}", node), .step = {1, 0}};
    for (unsigned task = 0; task < ranks_per_node; ++task)
        hello.pids.push_back(static_cast<pid_t>(100'000 + task));
    return hello;
}

Spawn pretend_to_launch(unsigned nodes, unsigned ranks_per_node) {
    MPIR_proctable_size = static_cast<int>(nodes * ranks_per_node);
    MPIR_PROCDESC* task = MPIR_proctable = new MPIR_PROCDESC[MPIR_proctable_size];
    for (unsigned node = 0; node < nodes; ++node) {
        const Hello hello = hello_of(node, ranks_per_node);
        for (const pid_t pid : hello.pids) {
            *task++ = {slurm::duplicate_for_slurm(hello.node.c_str()), slurm::duplicate_for_slurm("./app"),
                       pid};
        }
    }
    MPIR_debug_state = MPIR_DEBUG_SPAWNED;
    return {{1, 0}, static_cast<std::size_t>(MPIR_proctable_size), fmt::format("node[0-{}]", nodes - 1)};
}

Contact published_contact() {
    Contact contact{};
    std::memcpy(static_cast<void*>(&contact), std::getenv(Contact::variable), sizeof contact);
    return contact;
}

Fd call_starter(const Contact& contact) {
    // Many loopback addresses, or the search for a free source port would grow with the number of helpers.
    static std::uint32_t calls = 0;
    const sockaddr_in address{AF_INET,
                              htons(parse_number<std::uint16_t>(view(contact.port), 16).value()),
                              {htonl(INADDR_LOOPBACK + calls++ % 200)}};
    Fd starter(check(socket(AF_INET, SOCK_STREAM, 0), "socket"));
    tune_for_control(starter);
    set_option(starter, SOL_SOCKET, SO_LINGER, linger{1, 0});  // No TIME_WAIT, which would use up the ports.
    // libFuzzer's timer interrupts it now and then.
    check(TEMP_FAILURE_RETRY(
              connect(starter.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)),
          "connect");
    if (!write_all(starter.get(), view(contact.helper_token))) throw_errno("write");
    return starter;
}

}  // namespace debugger_stop::testing
