#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "debugger_stop/inspect/image/process_image.hpp"

struct Dwfl_Module;

namespace debugger_stop {

class DwflSession;
class NameIndex;
class SourceIndex;
class SymbolTable;
struct UnwindRule;

/// The symbols and unwind tables of a program or library. Each part is read when it is first needed, and
/// once, however many processes map the file. Addresses are the file's own, before any relocation.
class Binary {
public:
    /// Where symbols come from if the file has been stripped.
    enum class SymbolSource { own_file, also_debug_file };

    /// A file that is not ELF gives a Binary that knows nothing.
    Binary(MappedFile file, SymbolSource source);
    Binary(const Binary&) = delete;
    ~Binary();

    /// Lets go of the file, so that it can be unmounted or deleted. What has been looked up is remembered.
    void close();
    bool is_open() const { return session_ != nullptr; }
    /// The same file again.
    void open(MappedFile file);

    const std::string& name() const { return name_; }
    /// See os/file_identity.hpp.
    const std::string& identity() const { return identity_; }
    /// These three are for a Binary that is open.
    const MappedFile& file() const;
    DwflSession& session() const { return *session_; }
    Dwfl_Module* module() const;

    /// In the file, or in a separate debug file on this node. It reads none of that.
    bool has_dwarf();
    /// These read it, as far as they are asked. What they give lasts until close().
    SourceIndex& source();
    NameIndex& names();
    bool has_read_dwarf() const { return source_index_ != nullptr; }

    bool is_static_program() const { return is_static_program_; }
    Address entry_point() const { return entry_point_; }

    /// Whether the address is in the few instructions at which the kernel starts the file.
    bool is_entry_point(Address address) const { return address - entry_point_ < 64 && entry_point_ != 0; }

    /// The address of the code that is mapped from this offset in the file.
    std::optional<Address> address_of_offset(std::uint64_t offset) const;

    /// Null where the file does not say how to unwind.
    const UnwindRule* rule_at(Address address);

    /// The size of the function that starts at this address, by the index of the unwind tables, which
    /// stripping leaves. Nothing if none starts there.
    std::optional<std::uint64_t> size_of_function_at(Address address) const;

    /// Needs no DWARF. Empty if no symbol covers the address.
    std::string function_at(Address address);
    struct Symbol {
        Address start = 0;
        std::uint64_t size = 0;
        std::string_view name;
        int preference = 0;  ///< Among aliases.
        bool is_indirect = false;
    };
    /// The functions, by address.
    const std::vector<Symbol>& symbols();
    /// Nothing if no function covers the address.
    std::optional<Symbol> symbol_at(Address address);
    /// Of a function or a variable that this file defines.
    std::optional<Address> address_of(const std::string& symbol);

    /// Whether the file defines the symbol, or takes it from a library. It reads no separate debug file.
    bool mentions(const std::string& symbol);

    /// Whether the file exports the symbol, or is a program that has it linked in. It reads no separate debug
    /// file.
    bool defines(const std::string& symbol);

    struct Extent {
        Address start = 0;
        std::uint64_t size = 0;
        bool is_thread_local = false;  ///< `start` is then an offset in each thread's block.
    };

    /// Of a function or a variable that the file exports. It reads only what the loader has read.
    std::optional<Extent> exported(const std::string& symbol);

    /// Where the file's constants have these bytes.
    std::optional<Address> find_constant(std::string_view bytes) const;

    /// The words of its initialised variables, as they would be if it were loaded at address 0.
    std::vector<Address> initial_data() const;

    /// Of its variables that begin as zeros.
    Extent zeroed_data() const;

    /// As much of the range as the file holds.
    std::string code_at(Address address, std::size_t size) const;

    /// In hexadecimal. Empty if the linker gave it none.
    std::string build_id() const;

private:
    struct CodeSegment {
        std::uint64_t end_in_file = 0;
        Address address_minus_offset = 0;
    };

    std::string name_;
    SymbolSource source_;
    std::unique_ptr<DwflSession> session_;
    std::string identity_;
    std::vector<CodeSegment> code_segments_;
    Address entry_point_ = 0;
    bool is_static_program_ = false;
    std::optional<bool> has_dwarf_;
    std::unordered_map<Address, std::unique_ptr<UnwindRule>> rules_;
    std::optional<std::vector<Symbol>> symbols_;
    std::unique_ptr<SymbolTable> own_symbols_;
    std::unique_ptr<SourceIndex> source_index_;
    std::unique_ptr<NameIndex> name_index_;
    std::unordered_map<std::string, std::optional<Address>> addresses_;
    std::unordered_map<std::string, bool> mentions_;
    std::unordered_map<std::string, bool> definitions_;
    std::unordered_map<std::string, std::optional<Extent>> exports_;
};

}  // namespace debugger_stop
