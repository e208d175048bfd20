#pragma once

#include <optional>
#include <span>
#include <vector>

#include <elfutils/libdw.h>

#include "debugger_stop/inspect/image/memory_copy.hpp"

namespace debugger_stop {

/// Runs DWARF's expressions, as far as they need only registers and memory. That is all that unwinding takes.
class DwarfMachine {
public:
    struct Word {
        enum class Kind : std::uint8_t { generic, signed_whole, unsigned_whole, real };
        Address bits = 0;
        Kind kind = Kind::generic;
        std::uint8_t size = sizeof(Address);

        /// As C would convert it.
        Word converted_to(Word type) const;
    };
    enum class Failure : std::uint8_t { unsupported, unknown_register, bad_memory };

    DwarfMachine(const Registers& registers, MemoryCopy& memory) : registers_(registers), memory_(memory) {}
    DwarfMachine(const DwarfMachine&) = delete;
    virtual ~DwarfMachine() = default;

    std::optional<Address> frame_address;

    /// What it leaves on top of the stack. A register stands for its contents.
    std::optional<Address> value_of(std::span<const Dwarf_Op> expression, std::optional<Address> pushed = {});

    /// Why that was nothing.
    Failure failure() const { return failure_; }

    /// The register that an operation such as DW_OP_reg3 names.
    static std::optional<Dwarf_Word> register_named_by(const Dwarf_Op& operation);

    /// Empty if they are not known.
    std::string bytes_of_register(Dwarf_Word number) const;

protected:
    /// For the operations that need debug information. Gives the word to push.
    virtual std::optional<Word> apply_other(const Dwarf_Op& /*operation*/) { return std::nullopt; }

    std::optional<Word> pop();
    std::optional<Word> register_plus(Dwarf_Word number, Dwarf_Word offset = 0);
    std::optional<Word> load(std::size_t size);

private:
    std::optional<Word> apply(const Dwarf_Op& operation);
    std::optional<Word> from_top(std::size_t depth, bool removes);

    const Registers& registers_;
    MemoryCopy& memory_;
    std::vector<Word> stack_;
    Failure failure_ = Failure::unsupported;
};

}  // namespace debugger_stop
