// The layouts here are those of the Itanium C++ ABI, as libstdc++ has them.
#include "cxx_exception.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/inspect/values/thread_local.hpp"
#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {
namespace {

// A __cxa_exception starts with its type_info, and is followed by the object that was thrown.
constexpr Address class_in_header = 80;
constexpr Address header_size = 112;
constexpr std::string_view primary_class("\0++CCUNG", 8);
constexpr std::string_view dependent_class("\1++CCUNG",
                                           8);  ///< Starts with the address of the object instead.

constexpr Address most_thread_local_bytes = 4096;
constexpr int most_bases = 16;

class ExceptionReader {
public:
    explicit ExceptionReader(MemoryCopy& memory) : memory_(memory) {}

    /// The object, if `header` is an exception's.
    std::optional<Address> object_of(Address header) const {
        const auto tag = memory_.bytes_at(header + class_in_header, primary_class.size());
        if (tag == primary_class) return header + header_size;
        return tag == dependent_class ? memory_.word_at(header) : std::nullopt;
    }

    CxxException read(Address object) const {
        const Address type = word_at(object - header_size);
        const std::string name = name_of(type);
        const auto base = std_exception_in(type, object, most_bases);
        return {readable(name), name == "PKc" || name == "Pc" ? memory_.text_at(word_at(object))
                                : base                        ? what_of(*base)
                                                              : ""};
    }

private:
    Address word_at(Address address) const { return memory_.word_at(address).value_or(0); }

    /// A star marks a type that is local to its file.
    std::string name_of(Address type) const {
        const std::string name = memory_.text_at(word_at(type + 8));
        return name.starts_with('*') ? name.substr(1) : name;
    }

    static std::string readable(const std::string& type) {
        constexpr std::string_view prefix = "typeinfo for ";
        const std::string name = source_name("_ZTI" + type);
        return name.starts_with(prefix) ? name.substr(prefix.size()) : type;
    }

    /// A type_info's own type tells whether it lists one base, or several with their offsets.
    std::optional<Address> std_exception_in(Address type, Address object, int depth) const {
        if (name_of(type) == "St9exception") return object;
        const std::string kind = depth > 0 ? name_of(word_at(word_at(type) - 8)) : "";
        if (kind.contains("__si_class")) return std_exception_in(word_at(type + 16), object, depth - 1);
        const Address count =
            kind.contains("__vmi_class") ? std::min<Address>(word_at(type + 16) >> 32, 4) : 0;
        for (Address entry = type + 24; entry < type + 24 + 16 * count; entry += 16) {
            const Address flags = word_at(entry + 8);
            const Address offset = static_cast<std::int64_t>(flags) >> 8;
            const bool is_virtual = (flags & 1) != 0;
            const Address part = object + (is_virtual ? word_at(word_at(object) + offset) : offset);
            if (const auto found = std_exception_in(word_at(entry), part, depth / 2)) return found;
        }
        return std::nullopt;
    }

    /// what() follows the two destructors. Optimised, it is mostly two instructions. If it is more, and the
    /// class starts with a string, that is taken for the text.
    std::string what_of(Address object) const {
        const Address function = word_at(word_at(object) + 16);
        const std::string code(memory_.bytes_at(function, 16).value_or(""));
        if (const auto offset = processor::offset_returned_by(code))
            return memory_.text_at(word_at(object + *offset));
        if (const auto constant = processor::constant_returned_by(code, function))
            return memory_.text_at(*constant);
        const std::string first = memory_.text_at(word_at(object + 8));
        // std::runtime_error's string has its length before its text.
        return first.size() == word_at(object + 16) || first.size() == word_at(word_at(object + 8) - 24)
                   ? first
                   : "";
    }

    MemoryCopy& memory_;
};

}  // namespace

/// libstdc++ keeps the thread's exceptions in a thread-local variable that has no symbol, so its small block
/// is searched. A program may have the library linked in.
std::optional<CxxException> find_cxx_exception(AddressSpace& space, MemoryCopy& memory,
                                               const Registers& registers) {
    const ExceptionReader reader(memory);
    const auto is_runtime = [](std::string_view path) { return file_name(path).starts_with("libstdc++"); };
    for (const LoadedBinary& file : space.program_and(is_runtime) | std::views::reverse) {
        try {
            const Address block = thread_local_block({&space, &memory, registers.thread_pointer, file});
            const Address size = file.is_program ? most_thread_local_bytes : 64;
            for (Address word = block; word < block + size; word += sizeof(Address)) {
                if (const auto object = reader.object_of(memory.word_at(word).value_or(0)))
                    return reader.read(*object);
            }
        } catch (const Error&) {  // It has no block in this thread.
        }
    }
    return std::nullopt;
}

}  // namespace debugger_stop
