#include <elf.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <algorithm>
#include <csignal>

#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/processor.hpp"
#include "debugger_stop/os/ptrace.hpp"

// After <sys/ptrace.h>, whose enumerators it would hide.
#include <asm/ptrace.h>

namespace debugger_stop::processor {
namespace {

std::optional<user_regs_struct> get_registers(pid_t thread) {
    user_regs_struct registers{};
    iovec buffer{&registers, sizeof registers};
    const bool has_read = _PTRACE(PTRACE_GETREGSET, thread, NT_PRSTATUS, &buffer) == 0;
    return has_read && buffer.iov_len == sizeof registers ? std::optional(registers) : std::nullopt;
}

template <typename Set>
std::optional<Set> get_register_set(pid_t thread, int kind) {
    Set set{};
    iovec buffer{&set, sizeof set};
    return _PTRACE(PTRACE_GETREGSET, thread, kind, &buffer) == 0 ? std::optional(set) : std::nullopt;
}

constexpr std::array<std::uint32_t, 3> set_types{NT_PRSTATUS, NT_PRFPREG, NT_ARM_TLS};
constexpr std::uint32_t return_instruction = 0xd65f03c0;

std::uint32_t instruction_at(std::string_view code, std::size_t index) {
    return value_from<std::uint32_t>(code.substr(std::min(4 * index, code.size())));
}

/// 1 if the function opens with `bti c`.
std::size_t landing_pads(std::string_view code) { return instruction_at(code, 0) == 0xd503245f ? 1 : 0; }

/// As much of the kernel's rt_sigframe as rt_sigreturn reads.
struct SignalFrame {
    siginfo_t info;
    Address flags;
    Address link;
    stack_t alternate_stack;
    std::array<std::uint64_t, 16> mask;
    alignas(16) Address fault_address;
    user_regs_struct general;
    alignas(16) fpsimd_context vector;
    _aarch64_ctx end;
};
static_assert(96 + offsetof(SignalFrame, general) == 408);

/// The fault address of the frames that are ours, and no handler's.
constexpr Address made_for_an_injected_call = 0x5d'de'70'c8'00'00'00'01;

/// Whether a signal handler has returned to this place, as its frame shows, which is still on the stack.
bool has_had_a_handler(pid_t thread, const Registers& registers) {
    constexpr std::size_t distance = offsetof(SignalFrame, general.sp) - offsetof(SignalFrame, fault_address);
    const std::array<Address, 2> place{registers.values[stack_pointer].value(), registers.pc};
    for (const Address depth : {16384, 8192, 4608}) {
        const std::string stack = read_memory(thread, place[0] - depth, depth);
        for (std::size_t at = distance; (at = stack.find(bytes_of(place), at)) != std::string::npos; ++at) {
            const std::string_view before = std::string_view(stack).substr(at - distance);
            const bool is_a_frame =
                before.substr(sizeof(Address) * (1 + call_number_register))
                    .starts_with(bytes_of(registers.values[call_number_register].value()));
            if (is_a_frame && !before.starts_with(bytes_of(made_for_an_injected_call))) return true;
        }
        if (!stack.empty()) break;
    }
    return false;
}

}  // namespace

const unsigned stack_pointer = 31;
const unsigned frame_pointer = 29;
const std::array<unsigned, 4> parameter_registers{0, 1, 2, 3};
const std::optional<unsigned> link_register = 30;

bool is_preserved(unsigned number) { return number >= 19 && number <= 30; }

/// Pointer authentication signs a return address in its top bits.
Address plain_code_address(Address address) { return address & ((Address{1} << 48) - 1); }

std::optional<Address> direct_call_target(std::string_view code, Address return_address) {
    std::uint32_t instruction = 0;
    if (code.size() < sizeof instruction) return std::nullopt;
    code.copy(reinterpret_cast<char*>(&instruction), sizeof instruction, code.size() - sizeof instruction);
    if (instruction >> 26 != 0b100101) return std::nullopt;  // bl
    return return_address - sizeof instruction + (static_cast<std::int32_t>(instruction << 6) >> 4);
}

References references_in(std::string_view code, Address start) {
    References found;
    std::array<Address, 32> pages{};
    for (std::size_t i = 0; i < code.size() / 4; ++i) {
        const std::uint32_t word = instruction_at(code, i);
        const Address pc = start + 4 * i;
        if ((word >> 26 & 0b11111) == 0b00101)  // b, bl
            found.code.push_back(pc + (static_cast<std::int32_t>(word << 6) >> 4));
        if ((word & 0x9f000000) == 0x90000000) {  // adrp
            const std::int64_t distance =
                static_cast<std::int32_t>((word << 8 & 0xffffe000) | (word >> 18 & 0x1800));
            pages[word & 31] = (pc & ~Address{0xfff}) + distance * 2;
        }
        if ((word & 0xffc00000) == 0x91000000 && pages[word >> 5 & 31] != 0)  // add
            found.data.push_back(pages[word >> 5 & 31] + (word >> 10 & 0xfff));
    }
    return found;
}

std::optional<Address> offset_returned_by(std::string_view code) {
    const std::uint32_t load = instruction_at(code, landing_pads(code));  // ldr x0, [x0, #N]
    if ((load & 0xffc003ff) != 0xf9400000 ||
        instruction_at(code, landing_pads(code) + 1) != return_instruction)
        return std::nullopt;
    return (load >> 10 & 0xfff) * 8;
}

std::optional<Address> constant_returned_by(std::string_view code, Address start) {
    const std::size_t length = landing_pads(code) + 2;  // adrp, add
    const std::vector<Address> taken = references_in(code.substr(0, 4 * length), start).data;
    if (taken.empty() || instruction_at(code, length) != return_instruction) return std::nullopt;
    return taken.front();
}

/// gcc's unwind rules need the frame pointer only where the frame's size varies.
std::optional<Address> frame_size(std::string_view /*code*/) { return std::nullopt; }

const std::string_view trap_instruction("\x00\x00\x20\xd4", 4);  // brk #0
const Address id_in_pthread = 0xd0;
const unsigned first_vector_register = 64;
const bool preserves_vectors = true;
const Address tls_table_in_thread = 0;
const Address trap_overshoot = 0;

const std::string_view system_call_instruction("\x01\x00\x00\xd4", 4);  // svc #0
const unsigned call_number_register = 8;
const std::array<unsigned, 6> argument_registers{0, 1, 2, 3, 4, 5};

// A jump would need a register, and a system call leaves none free. So it ends with rt_sigreturn, on a
// SignalFrame that lies above the injected call's own frame. 408 is the place of that one's x0.
asm(R"(
    .pushsection .rodata
    .balign 4
injected_call_begin:
    ldr x0, [sp]
    svc #0
    bic x0, x0, x0, asr #63
    ldr x1, [sp, #8]
    add x0, x0, x1
    str x0, [sp, #408]
    ldr x0, [sp, #40]
    add sp, sp, #96
    mov x8, #139
    svc #0
injected_call_end:
    .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const char injected_call_begin[], injected_call_end[];

std::string_view injected_call_code() { return {injected_call_begin, injected_call_end}; }

void write_registers(pid_t thread, const Registers& registers) {
    auto raw = get_registers(thread);
    if (!raw) return;
    for (unsigned i = 0; i < stack_pointer; ++i) raw->regs[i] = registers.values[i].value();
    raw->sp = registers.values[stack_pointer].value();
    raw->pc = registers.pc;
    iovec buffer{&*raw, sizeof *raw};
    _PTRACE(PTRACE_SETREGSET, thread, NT_PRSTATUS, &buffer);
}

Registers registers_from(const user_regs_struct& raw) {
    Registers registers{raw.pc};
    std::ranges::copy(raw.regs, registers.values.begin());
    registers.values[stack_pointer] = raw.sp;
    return registers;
}

user_regs_struct raw_from(const Registers& registers, user_regs_struct raw) {
    for (std::size_t i = 0; i < std::size(raw.regs); ++i) raw.regs[i] = registers.values[i].value_or(0);
    raw.sp = registers.values[stack_pointer].value_or(0);
    raw.pc = registers.pc;
    return raw;
}

const std::span<const std::uint32_t> register_sets = set_types;

void take_from(const Registers::Set& set, Registers& registers) {
    if (set.type == NT_PRFPREG) registers.vectors = bytes_of(value_from<user_fpsimd_struct>(set.bytes).vregs);
    if (set.type == NT_ARM_TLS) registers.thread_pointer = value_from<Address>(set.bytes);
}

const std::uint16_t machine = EM_AARCH64;

std::pair<Address, Address> place_in(const ucontext_t& context) {
    return {context.uc_mcontext.pc, context.uc_mcontext.sp};
}

std::optional<Registers> read_registers(pid_t thread) {
    const auto raw = get_registers(thread);
    return raw ? std::optional(registers_from(*raw)) : std::nullopt;
}

bool is_64_bit(pid_t thread) { return get_registers(thread).has_value(); }

std::string injected_call_state(pid_t thread, const Registers& registers) {
    SignalFrame frame{.alternate_stack = {.ss_flags = SS_ONSTACK | SS_DISABLE},  // Invalid, and so ignored.
                      .fault_address = made_for_an_injected_call,
                      .general = get_registers(thread).value_or(user_regs_struct{})};
    for (unsigned i = 0; i < stack_pointer; ++i) frame.general.regs[i] = registers.values[i].value();
    frame.general.sp = registers.values[stack_pointer].value();
    frame.general.pc = registers.pc;
    _PTRACE(PTRACE_GETSIGMASK, thread, sizeof frame.mask[0], frame.mask.data());

    const auto vector =
        get_register_set<user_fpsimd_struct>(thread, NT_PRFPREG).value_or(user_fpsimd_struct{});
    frame.vector = {{FPSIMD_MAGIC, sizeof frame.vector}, vector.fpsr, vector.fpcr};
    std::ranges::copy(vector.vregs, frame.vector.vregs);
    return std::string(bytes_of(frame));
}

long last_call_number(pid_t /*thread*/, const Registers& registers) {
    return static_cast<long>(registers.values[call_number_register].value());
}

/// The result has overwritten it in x0. PTRACE_GET_SYSCALL_INFO gives the kernel's own copy, but only at what
/// it takes for a seccomp stop, and it tells that by the stop's si_code.
std::optional<Address> last_call_first_argument(pid_t thread, const Registers& registers) {
    // After rt_sigreturn the registers are the same, and the copy is not. An injected call sees to it that it
    // is.
    if (has_had_a_handler(thread, registers)) return std::nullopt;
    siginfo_t real{};
    if (_PTRACE(PTRACE_GETSIGINFO, thread, 0, &real) != 0) return std::nullopt;
    siginfo_t seccomp{};
    seccomp.si_signo = real.si_signo;
    seccomp.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    // PTRACE_GET_SYSCALL_INFO and its answer, which glibc 2.28 does not know.
    constexpr auto get_call = static_cast<__ptrace_request>(0x420e);
    constexpr std::uint8_t is_seccomp_stop = 3;
    struct {
        std::uint8_t kind;
        std::array<std::uint64_t, 3> pc_sp_and_number;
        Address first_argument;
    } call{};
    _PTRACE(PTRACE_SETSIGINFO, thread, 0, &seccomp);
    _PTRACE(get_call, thread, sizeof call, &call);
    _PTRACE(PTRACE_SETSIGINFO, thread, 0, &real);
    return call.kind == is_seccomp_stop ? std::optional(call.first_argument) : std::nullopt;
}

void set_call_number(pid_t thread, long number) {
    int value = static_cast<int>(number);
    iovec buffer{&value, sizeof value};
    _PTRACE(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &buffer);
}

void restart_call(pid_t thread, Registers registers, Address first_argument) {
    registers.pc -= system_call_instruction.size();
    registers.values[0] = first_argument;
    write_registers(thread, registers);
}

void clear_debug_registers(pid_t thread) {
    for (const int kind : {NT_ARM_HW_BREAK, NT_ARM_HW_WATCH}) {
        user_hwdebug_state state{};
        iovec buffer{&state, sizeof state};
        _PTRACE(PTRACE_GETREGSET, thread, kind, &buffer);
        const std::size_t slots = state.dbg_info & 0xff;
        for (auto& slot : state.dbg_regs) slot.ctrl &= ~1U;  // The enable bit.
        buffer.iov_len = offsetof(user_hwdebug_state, dbg_regs) + slots * sizeof state.dbg_regs[0];
        _PTRACE(PTRACE_SETREGSET, thread, kind, &buffer);
    }
}

}  // namespace debugger_stop::processor
