#include "short_transfer.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "debugger_stop/os/descriptor.hpp"
#include "debugger_stop/os/injected_call.hpp"
#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {
namespace {

/// The kernel's MAX_RW_COUNT: no call moves more.
Address most_bytes_of_a_call() { return INT_MAX / getpagesize() * getpagesize(); }

/// A read or write, in whichever form the program asked for it.
struct Transfer {
    bool is_write = false;
    std::vector<iovec> buffers;
    Address flags = 0;
};

std::vector<iovec> read_buffers(pid_t thread, Address array, Address count) {
    const std::string bytes = read_memory(thread, array, std::min<Address>(count, IOV_MAX) * sizeof(iovec));
    std::vector<iovec> buffers(bytes.size() / sizeof(iovec));
    bytes.copy(reinterpret_cast<char*>(buffers.data()), buffers.size() * sizeof(iovec));
    return buffers;
}

Transfer transfer_of(pid_t thread, const SystemCall& call) {
    const auto& arguments = call.arguments;
    const iovec buffer{reinterpret_cast<void*>(arguments[1]), arguments[2]};
    switch (call.number) {
        case SYS_pread64:  // A file that these calls are finished on has no offset.
        case SYS_read:
        case SYS_write: return {call.number == SYS_write, {buffer}};
        case SYS_recvfrom:
        case SYS_sendto: return {call.number == SYS_sendto, {buffer}, arguments[3]};
        case SYS_preadv:
        case SYS_readv:
        case SYS_writev: return {call.number == SYS_writev, read_buffers(thread, arguments[1], arguments[2])};
        case SYS_preadv2:
        case SYS_pwritev2:
            if (arguments[5] != 0) return {};
            return {call.number == SYS_pwritev2, read_buffers(thread, arguments[1], arguments[2])};
        default: break;
    }
    const bool is_write = call.number == SYS_sendmsg;
    const auto message = read_value<msghdr>(thread, arguments[1]);
    // Control data ends a read by itself. A write has sent it with its first bytes.
    if (!message || (!is_write && message->msg_controllen != 0)) return {};
    return {is_write, read_buffers(thread, reinterpret_cast<Address>(message->msg_iov), message->msg_iovlen),
            arguments[2]};
}

std::vector<iovec> rest_of(const std::vector<iovec>& buffers, Address moved) {
    std::vector<iovec> rest;
    Address allowed = most_bytes_of_a_call() - moved;
    for (const auto [base, size] : buffers) {
        const Address skipped = std::min<Address>(moved, size);
        const Address kept = std::min<Address>(size - skipped, allowed);
        if (kept > 0) rest.push_back({static_cast<char*>(base) + skipped, kept});
        moved -= skipped;
        allowed -= kept;
    }
    return rest;
}

/// Whether a call goes on until all is moved, as opposed to returning with whatever there is.
bool moves_all(const Transfer& transfer, Descriptor::Kind kind) {
    using enum Descriptor::Kind;
    if (kind == memory_device) return true;
    if (kind == stream_socket) return transfer.is_write || (transfer.flags & MSG_WAITALL) != 0;
    return transfer.is_write && (kind == pipe || kind == terminal);
}

void finish_read_or_write(InjectedCall injected, pid_t thread, const SystemCall& call, Address moved) {
    const Transfer transfer = transfer_of(thread, call);
    std::vector<iovec> rest = rest_of(transfer.buffers, moved);
    if (rest.empty()) return;
    const Address descriptor = call.arguments[0];
    const Descriptor::Kind kind = Descriptor::of(thread, static_cast<int>(descriptor)).kind;
    if (!moves_all(transfer, kind) || (transfer.flags & MSG_DONTWAIT) != 0 ||
        !Descriptor::is_blocking(thread, static_cast<int>(descriptor)))
        return;
    if (!transfer.is_write && (transfer.flags & MSG_PEEK) != 0) {  // It has taken nothing.
        rest = transfer.buffers;
        moved = 0;
    }

    const Address buffers =
        injected.push({reinterpret_cast<char*>(rest.data()), rest.size() * sizeof(iovec)});
    if (kind != Descriptor::Kind::stream_socket) {
        injected.start({transfer.is_write ? SYS_writev : SYS_readv, {descriptor, buffers, rest.size()}}, call,
                       moved);
        return;
    }
    const Address message = injected.push(
        bytes_of(msghdr{.msg_iov = reinterpret_cast<iovec*>(buffers), .msg_iovlen = rest.size()}));
    // A send that has moved some bytes raises no SIGPIPE.
    const Address flags =
        transfer.is_write ? (transfer.flags & ~MSG_FASTOPEN) | MSG_NOSIGNAL : transfer.flags;
    injected.start({transfer.is_write ? SYS_sendmsg : SYS_recvmsg, {descriptor, message, flags}}, call,
                   moved);
}

}  // namespace

bool is_transfer(long number) {
    constexpr std::array calls{SYS_read,     SYS_readv,    SYS_pread64,         SYS_preadv,
                               SYS_preadv2,  SYS_recvfrom, SYS_recvmsg,         SYS_write,
                               SYS_writev,   SYS_pwritev2, SYS_sendto,          SYS_sendmsg,
                               SYS_sendmmsg, SYS_sendfile, SYS_copy_file_range, SYS_getrandom};
    return std::ranges::contains(calls, number);
}

void finish_transfer(pid_t thread, const SystemCall& call, const Registers& registers) {
    // Go's runtime catches every signal, so it repeats a short transfer itself, and its stacks have no room.
    if (const SignalMask caught = ProcessStatus::of(thread).caught;
        caught.has(SIGURG) && caught.has(SIGWINCH) && caught.has(SIGCHLD))
        return;
    const Address moved = registers.values[processor::result_register].value();
    const auto output_kind = [&] { return Descriptor::of(thread, static_cast<int>(call.arguments[0])).kind; };
    InjectedCall injected(thread, registers);
    SystemCall rest = call;
    const auto reduce = [&](Address& count) {
        count = std::min(count, most_bytes_of_a_call()) - moved;
        return count > 0;
    };

    if (call.number == SYS_getrandom) {
        rest.arguments[0] += moved;
        if (reduce(rest.arguments[1])) injected.start(rest, call, moved);
    } else if (call.number == SYS_sendfile) {
        // The kernel has advanced the offset. Into a pipe it sends only what fits.
        if (reduce(rest.arguments[3]) && output_kind() != Descriptor::Kind::pipe)
            injected.start(rest, call, moved);
    } else if (call.number == SYS_copy_file_range) {
        if (reduce(rest.arguments[4])) injected.start(rest, call, moved);
    } else if (call.number == SYS_sendmmsg) {
        // It counts messages, and on a stream the last of them may have gone only in part.
        rest.arguments[1] += moved * sizeof(mmsghdr);
        rest.arguments[2] = std::min<Address>(static_cast<unsigned>(rest.arguments[2]), IOV_MAX);
        if (reduce(rest.arguments[2]) && output_kind() == Descriptor::Kind::message_socket)
            injected.start(rest, call, moved);
    } else {
        finish_read_or_write(injected, thread, call, moved);
    }
}

}  // namespace debugger_stop
