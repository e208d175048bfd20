#include "spank/starter/breakpoint.hpp"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <span>

#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/os/system_call.hpp"
#include "debugger_stop/os/wait_until.hpp"
#include "spank/mpir.hpp"

namespace debugger_stop::srun {
namespace {

/// Debuggers pass this one on without stopping, and srun has no use for it.
constexpr int request_signal = SIGURG;

enum class Request { none, sent, running };
std::atomic<Request> request = Request::none;
BlockedThread expected_place;
sem_t finished;

/// MPIR_Breakpoint takes srun's locks and allocates. That is safe only if the signal has come during the very
/// wait for a condition in which the thread was seen.
void handle_request(int /*signal*/, siginfo_t* /*info*/, void* context) {
    const auto [pc, stack_pointer] = processor::place_in(*static_cast<const ucontext_t*>(context));
    const bool is_in_that_wait = stack_pointer == expected_place.stack_pointer &&
                                 expected_place.pc - pc <= processor::system_call_instruction.size();
    if (Request sent = Request::sent;
        !is_in_that_wait || !request.compare_exchange_strong(sent, Request::running))
        return;
    const int saved = errno;
    MPIR_Breakpoint();
    sem_post(&finished);
    errno = saved;
}

/// Returns whether the first thread has begun the call.
bool ask_first_thread() {
    const auto blocked = BlockedThread::read(getpid());
    // A mutex is waited for with plain FUTEX_WAIT.
    if (!blocked || !blocked->call || blocked->call->number != SYS_futex ||
        (blocked->call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET)
        return false;
    expected_place = *blocked;
    request = Request::sent;
    signal_thread(getpid(), getpid(), request_signal);
    wait_until(std::chrono::milliseconds(250), [] { return request == Request::running; });
    Request sent = Request::sent;
    return !request.compare_exchange_strong(sent, Request::none);
}

/// Where an address of the program's is in its file.
std::optional<off_t> offset_in_program(const void* address) {
    struct Search {
        Address address;
        std::optional<off_t> offset;
    } search{reinterpret_cast<Address>(address)};
    dl_iterate_phdr(
        [](dl_phdr_info* program, std::size_t, void* data) {
            auto& [wanted, offset] = *static_cast<Search*>(data);
            for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
                const Address within = wanted - program->dlpi_addr - segment.p_vaddr;
                if (segment.p_type == PT_LOAD && within < segment.p_filesz)
                    offset = segment.p_offset + within;
            }
            return 1;  // The program comes first.
        },
        &search);
    return search.offset;
}

}  // namespace

bool tool_awaits_events() {
    const void* function = reinterpret_cast<const void*>(&MPIR_Breakpoint);
    Dl_info object{};
    ElfW(Sym)* symbol = nullptr;
    dladdr1(function, &object, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT);
    const auto offset = offset_in_program(function);
    if (symbol == nullptr || !offset) return false;
    std::string original(symbol->st_size, '\0');
    return pread(open_to_read("/proc/self/exe").get(), original.data(), original.size(), *offset) > 0 &&
           original != std::string_view(static_cast<const char*>(function), original.size());
}

void raise_event() {
    sem_init(&finished, 0, 0);
    struct sigaction action{};
    action.sa_sigaction = handle_request;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(request_signal, &action, nullptr);
    // A tool that keeps the signal from us, or keeps that thread stopped, must still get its event.
    if (!wait_until(std::chrono::seconds(2), ask_first_thread)) return MPIR_Breakpoint();
    TEMP_FAILURE_RETRY(sem_wait(&finished));
}

}  // namespace debugger_stop::srun
