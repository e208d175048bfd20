#include "debugger_stop/inspect/failures/mpi_errors.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {
namespace {

using Purpose = Breakpoint::Purpose;

// MPICH exports neither of its two functions, so each is known by a text that it prints.
constexpr std::string_view printed_by_abort = "Abort(%d)%s%s: %s";
constexpr std::string_view printed_if_uninitialized = "Attempting to use an MPI routine";

constexpr std::string_view opening_of_fatal_errors = "Fatal error in ";

/// A larger function that prints the second has had the real one inlined, and runs in healthy jobs too.
constexpr std::uint64_t largest_uninitialized_function = 128;
constexpr std::uint64_t largest_function_to_search = 16 << 10;
constexpr int deepest_call = 3;

/// The classes of error that programs meet, with their numbers in each family.
struct ErrorClass {
    int in_open_mpi = 0;
    int in_mpich = 0;
    std::string_view name;
    std::string_view meaning;
};

constexpr auto error_classes = std::to_array<ErrorClass>({
    {1, 1, "BUFFER", "invalid buffer"},
    {2, 2, "COUNT", "invalid count"},
    {3, 3, "TYPE", "invalid datatype"},
    {4, 4, "TAG", "invalid tag"},
    {5, 5, "COMM", "invalid communicator"},
    {6, 6, "RANK", "invalid rank"},
    {7, 19, "REQUEST", "invalid request"},
    {8, 7, "ROOT", "invalid root"},
    {9, 8, "GROUP", "invalid group"},
    {10, 9, "OP", "invalid operation"},
    {11, 10, "TOPOLOGY", "invalid topology"},
    {12, 11, "DIMS", "invalid dimensions"},
    {13, 12, "ARG", "invalid argument"},
    {14, 13, "UNKNOWN", "unknown error"},
    {15, 14, "TRUNCATE", "message truncated"},
    {16, 15, "OTHER", "other error"},
    {17, 16, "INTERN", "internal error"},
    {18, 17, "IN_STATUS", "error in one of the requests"},
    {26, 52, "DISP", "invalid displacement"},
    {30, 27, "FILE", "invalid file"},
    {39, 34, "NO_MEM", "out of memory"},
    {42, 37, "NO_SUCH_FILE", "no such file"},
    {47, 50, "RMA_SYNC", "wrong synchronisation of a window"},
    {49, 51, "SIZE", "invalid size"},
    {53, 45, "WIN", "invalid window"},
    {68, 55, "RMA_RANGE", "outside the window"},
});

std::string in_call(const std::string& call) { return call.empty() ? "" : " in " + call; }

MpiFailure error_of_class(int number, int ErrorClass::* family, const std::string& call) {
    const auto* found = std::ranges::find(error_classes, number, family);
    return {(found != error_classes.end() ? fmt::format("MPI_ERR_{} ({})", found->name, found->meaning)
                                          : fmt::format("MPI error {}", number)) +
                in_call(call),
            call};
}

MpiFailure uninitialized(const std::string& call) {
    return {fmt::format("{} was called before MPI_Init or after MPI_Finalize", call.empty() ? "MPI" : call),
            call};
}

/// MPICH says "internal_Send" or "PMPI_Send". Empty if it is no call of the program's.
std::string call_named(std::string_view name) {
    if (!starts_with_one_of(name, "internal_ PMPI_ MPI_")) return "";
    return "MPI" + shortened(name.substr(name.find('_')), 60);
}

/// The message is "Fatal error in internal_Send: Invalid rank, error stack:", and a line for each function
/// that has passed the error on. The last of those has the particulars.
MpiFailure mpich_failure(int code, const std::string& message) {
    constexpr std::string_view opening = opening_of_fatal_errors;
    constexpr int class_mask = 0x7f;
    const std::vector<std::string_view> lines = split(message, "\n");
    if (!message.starts_with(opening))
        return {"an abort by MPI", "", lines.empty() ? "" : std::string(lines.front())};
    MpiFailure failure =
        error_of_class(code & class_mask, &ErrorClass::in_mpich,
                       call_named(message.substr(opening.size(), message.find(':') - opening.size())));
    if (const std::size_t colon = lines.back().find(": ");
        lines.size() > 1 && colon != std::string_view::npos)
        failure.text = lines.back().substr(colon + 2);
    return failure;
}

bool takes_address_of(std::string_view text, const processor::References& references, const Binary& binary) {
    return std::ranges::any_of(references.data,
                               [&](Address data) { return binary.code_at(data, text.size()) == text; });
}

/// Both are a few calls beneath MPI_Abort, so only a few pages of a large library are read.
void add_mpich_entries(const Binary& binary, Address mpi_abort, std::vector<FatalEntry>& entries) {
    std::set<Address> seen;
    std::vector<Address> functions{mpi_abort};
    for (int depth = 0; depth <= deepest_call; ++depth) {
        for (const Address function : std::exchange(functions, {})) {
            const auto size =
                seen.insert(function).second ? binary.size_of_function_at(function) : std::nullopt;
            if (!size || size > largest_function_to_search) continue;
            const auto references = processor::references_in(binary.code_at(function, *size), function);
            // One that makes up the message too has had the real one inlined, and may handle other errors.
            if (depth > 0 && takes_address_of(printed_by_abort, references, binary) &&
                !takes_address_of(opening_of_fatal_errors, references, binary)) {
                entries.push_back({function, Purpose::mpich_abort});
            } else if (size <= largest_uninitialized_function &&
                       takes_address_of(printed_if_uninitialized, references, binary)) {
                entries.push_back({function, Purpose::mpich_uninitialized});
            } else {
                functions.append_range(references.code);
            }
        }
    }
}

}  // namespace

std::vector<FatalEntry> find_fatal_entries(Binary& binary) {
    std::vector<FatalEntry> entries;
    const auto add = [&](const std::string& function, Purpose purpose) {
        const auto address =
            !binary.defines(function) ? std::nullopt
            : binary.file().is_program
                ? binary.address_of(function)
                : binary.exported(function).transform([](Binary::Extent found) { return found.start; });
        if (address) entries.push_back({*address, purpose});
        return address;
    };
    // Tools define MPI_Abort too, and Fortran calls only this.
    const auto mpi_abort = add("PMPI_Abort", Purpose::mpi_abort);
    if (!mpi_abort) return {};

    for (const char* kind : {"are_fatal", "abort"}) {
        for (const char* object : {"comm", "file", "win", "instance"})
            add(fmt::format("ompi_mpi_errors_{}_{}_handler", kind, object), Purpose::open_mpi_error);
    }
    add("ompi_rte_abort", Purpose::open_mpi_abort);
    if (entries.size() == 1) add_mpich_entries(binary, *mpi_abort, entries);
    return entries;
}

MpiFailure read_mpi_failure(Purpose purpose, const Registers& registers, MemoryCopy& memory) {
    const auto argument = [&](std::size_t index) {
        return registers.values[processor::parameter_registers.at(index)].value_or(0);
    };
    switch (purpose) {
        case Purpose::open_mpi_error: {  // (object*, int* code, const char* call)
            const std::string call = call_named(memory.text_at(argument(2)));
            if (argument(1) == 0) return uninitialized(call);
            return error_of_class(static_cast<int>(memory.word_at(argument(1), sizeof(int)).value_or(0)),
                                  &ErrorClass::in_open_mpi, call);
        }
        case Purpose::mpich_abort:  // (communicator*, int error, int exit_code, const char* message)
            return mpich_failure(static_cast<int>(argument(2)), memory.text_at(argument(3)));
        case Purpose::open_mpi_abort: return {"an abort by MPI"};
        case Purpose::mpich_uninitialized: return uninitialized(call_named(memory.text_at(argument(0))));
        default: return {fmt::format("MPI_Abort with code {}", static_cast<int>(argument(1))), "MPI_Abort"};
    }
}

std::optional<MpiFailure> find_uninitialized_call(const ThreadStack& stack, StackCollector& collector) {
    const auto& calls = stack.backtrace.calls;
    const auto is_mpis = [](const Backtrace::Call& call) {
        return call.location.binary != nullptr && is_mpi_library(call.location.binary->name());
    };
    const auto innermost = std::ranges::find_if(calls, is_mpis);
    if (innermost == calls.end()) return std::nullopt;

    // Once it has started, Open MPI exits from further down.
    const Location location = innermost->location;
    const auto is_there = [&](const FatalEntry& entry) {
        return entry.purpose == Purpose::mpich_uninitialized &&
               location.address - entry.address < location.binary->size_of_function_at(entry.address);
    };
    if (collector.function_at(location) != "ompi_mpi_abort" &&
        std::ranges::none_of(find_fatal_entries(*location.binary), is_there))
        return std::nullopt;

    std::string call;
    for (const Backtrace::Call& outer : calls) {
        if (const std::string& name = collector.mpi_call_at(outer.location); !name.empty()) call = name;
    }
    return call == "MPI_Abort" || call.starts_with("MPI_Init") ? std::nullopt
                                                               : std::optional(uninitialized(call));
}

}  // namespace debugger_stop
