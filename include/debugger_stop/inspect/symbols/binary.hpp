#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "debugger_stop/model/stack_set.hpp"
#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/os/processor.hpp"

struct Dwfl_Module;

namespace debugger_stop {

class SourceIndex;
struct UnwindRule;

/// A program or library, with its separate debug file if it has one. Each part is read when it is first
/// needed, and once, however many processes map the file. Addresses are the file's own, before any
/// relocation.
class Binary {
public:
    struct Origin {
        Fd file;
        std::string name;  ///< As the process knows it.
        Fd root;  ///< The process's "/", where its debug files are looked for, perhaps after it has gone.
        /// For a copy of a process's memory, whose pointers are relocated: where it was loaded.
        Address loaded_at = 0;
    };

    /// A file that is not ELF gives a Binary that knows nothing.
    explicit Binary(Origin origin);
    Binary(const Binary&) = delete;
    ~Binary();

    /// Lets go of the file, so that it can be unmounted or deleted. What has been looked up is remembered.
    void close();
    bool is_open() const { return session_ != nullptr; }
    /// The same file again.
    void open(Origin origin);

    const std::string& name() const { return name_; }
    Dwfl_Module* module() const { return module_; }

    /// The address of the code that is mapped from this offset in the file.
    std::optional<Address> address_of_offset(std::uint64_t offset) const;

    /// Null where the file does not say how to unwind.
    const UnwindRule* rule_at(Address address);

    /// Needs no DWARF. Empty if no symbol covers the address.
    std::string function_at(Address address);
    /// With file and line, and with a further frame for each inlined call. Outermost first.
    std::vector<Frame> frames_at(Address address);

    struct Symbol {
        Address start = 0;
        std::uint64_t size = 0;
        const char* name = nullptr;
        int preference = 0;  ///< Among aliases.
        bool is_indirect = false;
    };
    /// The functions, by address.
    const std::vector<Symbol>& symbols();
    /// Null if no function covers the address.
    const Symbol* symbol_at(Address address);
    /// Of a function or a variable that this file defines.
    std::optional<Address> address_of(const std::string& symbol);

    /// Whether the file defines the symbol, or takes it from a library. It reads no separate debug file.
    bool mentions(const std::string& symbol);

    /// As much of the range as the file holds.
    std::string code_at(Address address, std::size_t size) const;

    /// In hexadecimal. Empty if the linker gave it none.
    std::string build_id() const;

private:
    struct Session;

    std::string name_;
    std::unique_ptr<Session> session_;
    Dwfl_Module* module_ = nullptr;
    Address bias_ = 0;

    std::unordered_map<Address, std::unique_ptr<UnwindRule>> rules_;
    std::optional<std::vector<Symbol>> symbols_;
    std::unordered_map<std::string, std::optional<Address>> addresses_;
    std::unordered_map<std::string, bool> mentions_;
    std::unique_ptr<SourceIndex> source_;
};

}  // namespace debugger_stop
