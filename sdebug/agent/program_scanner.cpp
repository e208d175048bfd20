#include "sdebug/agent/program_scanner.hpp"

#include <sys/xattr.h>

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/image/live_process.hpp"
#include "debugger_stop/inspect/python/exceptions.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

using Goal = ScanProgram::Goal;
using Purpose = Breakpoint::Purpose;

bool is_leak_checker(const Mapping& mapping) {
    return starts_with_one_of(file_name(mapping.path),
                              "libasan. liblsan. libhwasan. libclang_rt.asan libclang_rt.hwasan");
}

bool calls_mpi(Binary& program) {
    return std::ranges::any_of(std::array{"MPI_Init", "MPI_Init_thread", "mpi_init_", "mpi_init_thread_",
                                          "mpi_init_f08_", "mpi_init_thread_f08_"},
                               [&](const char* function) { return program.mentions(function); });
}

/// Returns whether the mapping has any of these addresses of its file.
bool add_at(ProgramScan& scan, AddressSpace& space, const Mapping& code, std::span<const StopPoint> points,
            Purpose purpose) {
    const auto [binary, start] = space.locate(code.start).value();
    const std::size_t before = scan.breakpoints.size();
    for (const auto& [entry, spot] : points) {
        if (entry - start >= code.end - code.start) continue;
        scan.breakpoints.push_back(
            {purpose, {code.start + entry - start, binary->code_at(entry, TrapSite::context)}, spot});
    }
    return scan.breakpoints.size() > before;
}

}  // namespace

ProgramScan ProgramScanner::scan(const ScanProgram& question, bool with_dwarf) {
    const LiveProcess image(question.thread);
    AddressSpace space(image, binaries_);
    const bool seeks_stop = question.goal == Goal::stop;
    const bool seeks_failures = question.goal == Goal::failures || question.goal == Goal::early_failures;
    ProgramScan scan;
    const auto add_goal = [&](const Mapping& code) {
        return seeks_stop ? add_stops(scan, space, code, question.stop_at, with_dwarf)
                          : add_fatal_entries(scan, space, code);
    };
    scan.has_capabilities =
        getxattr(fmt::format("/proc/{}/exe", question.thread).c_str(), "security.capability", nullptr, 0) > 0;
    // The program's own function is the one that is meant, and then no library needs to be read.
    bool is_in_program = false;
    bool is_python = false;
    for (const Mapping& mapping : space.image().mappings()) {
        if (!mapping.is_code || !space.image().is_program(mapping)) continue;
        Binary& program = *space.locate(mapping.start).value().binary;
        is_python = is_python_interpreter(mapping.path);
        scan.uses_ptrace = program.mentions("ptrace");
        scan.checks_leaks = program.mentions("__asan_init") || program.mentions("__lsan_init") ||
                            program.mentions("__hwasan_init");
        if (seeks_stop || seeks_failures) is_in_program |= add_goal(mapping);
        if (question.goal == Goal::early_failures && question.is_first && !is_in_program &&
            calls_mpi(program))
            add_at(scan, space, mapping, std::array{StopPoint{program.entry_point()}},
                   Purpose::program_entry);
    }

    const std::vector<const Mapping*> code = new_code(question, space);
    scan.checks_leaks |=
        std::ranges::any_of(code, [](const Mapping* mapping) { return is_leak_checker(*mapping); });
    const bool follows_loader = seeks_stop && (!is_in_program || scan.checks_leaks);
    for (const Mapping* mapping : code) {
        const std::string_view name = file_name(mapping->path);
        const bool may_have_it = seeks_stop || (seeks_failures && name.contains("mpi") && !is_recorder(name));
        if (may_have_it && !is_in_program && !(seeks_stop && image.is_program(*mapping))) add_goal(*mapping);
        // A program that embeds Python goes on after a script's exception.
        if (seeks_failures && is_python && is_python_interpreter(name)) add_excepthook(scan, space, *mapping);
        if (follows_loader && (name.starts_with("ld-") || space.image().is_program(*mapping)))
            add_breakpoints(scan, space, *mapping, "_dl_debug_state", Purpose::loader_event);
        if (seeks_stop && scan.checks_leaks && is_c_library(name))
            add_breakpoints(scan, space, *mapping, "exit", Purpose::leak_check);
    }
    return scan;
}

std::vector<const Mapping*> ProgramScanner::new_code(const ScanProgram& question, const AddressSpace& space) {
    // Only a search for a stop reads every library.
    const bool remembers = question.goal == Goal::stop;
    if (question.is_first) {
        std::erase_if(known_code_, [&](const auto& entry) {
            return entry.first == question.process || kill(entry.first, 0) != 0;
        });
    }
    const auto before = known_code_.extract(question.process);
    std::vector<const Mapping*> code;
    for (const Mapping& mapping : space.image().mappings()) {
        if (!mapping.is_code || !mapping.path.starts_with('/')) continue;
        std::pair key(mapping.start, std::string(mapping.file));
        if (!before || !before.mapped().contains(key)) code.push_back(&mapping);
        if (remembers) known_code_[question.process].insert(std::move(key));
    }
    return code;
}

bool ProgramScanner::add_breakpoints(ProgramScan& scan, AddressSpace& space, const Mapping& code,
                                     const std::string& function, Purpose purpose) {
    Binary& binary = *space.locate(code.start).value().binary;
    std::vector<StopPoint> points;
    for (const Address entry : finders_.try_emplace(function, function).first->second.entries_in(binary))
        points.push_back({entry});
    return add_at(scan, space, code, points, purpose);
}

/// Returns whether no other file needs to be searched. A header's line may be in several.
bool ProgramScanner::add_stops(ProgramScan& scan, AddressSpace& space, const Mapping& code,
                               const BreakpointSpec& spec, bool with_dwarf) {
    StopFinder& finder = finder_for(spec);
    const LineSearch& search = finder.in(*space.locate(code.start).value().binary, with_dwarf);
    if (search.is_main_file && search.points.empty() && search.nearest_line > 0)
        scan.refusal = finder.no_code_remark(search);
    return add_at(scan, space, code, search.points, Purpose::stop) &&
           (!spec.is_line() || search.is_main_file);
}

bool ProgramScanner::add_fatal_entries(ProgramScan& scan, AddressSpace& space, const Mapping& code) {
    Binary& binary = *space.locate(code.start).value().binary;
    const auto [known, is_new] = fatal_entries_.try_emplace(&binary);
    if (is_new) known->second = find_fatal_entries(binary);
    bool has_any = false;
    for (const auto [address, purpose] : known->second)
        has_any |= add_at(scan, space, code, std::array{StopPoint{address}}, purpose);
    return has_any;
}

void ProgramScanner::add_excepthook(ProgramScan& scan, AddressSpace& space, const Mapping& code) {
    Binary& interpreter = *space.locate(code.start).value().binary;
    const auto [hook, is_new] = excepthooks_.try_emplace(&interpreter);
    if (is_new) hook->second = find_excepthook(interpreter);
    if (hook->second)
        add_at(scan, space, code, std::array{StopPoint{*hook->second}}, Purpose::python_exception);
}

}  // namespace debugger_stop
