#include "debugger_stop/os/vdso.hpp"

#include <elf.h>
#include <sys/auxv.h>

#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {

/// Every 64-bit process has the same vDSO as we do. Its section headers come last, and no code reads them.
std::optional<Address> spare_place_in_vdso(pid_t process) {
    const auto* ours = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
    const auto start = auxiliary_value(process, AT_SYSINFO_EHDR);
    if (!start || read_memory(process, *start, EI_NIDENT) != bytes_of(ours->e_ident)) return std::nullopt;

    const Address size = round_up(ours->e_shoff + ours->e_shnum * sizeof(Elf64_Shdr), getpagesize());
    return *start + size - round_up(processor::injected_call_code().size(), 16);
}

}  // namespace debugger_stop
