// MPI2DD, MPICH's prototype interface for debuggers that have no type information. Tools rely on this layout.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace debugger_stop::mpi2dd {

enum class State : std::uint8_t {
    none,
    start,
    spawn,
    connect,
    accept,
    join,
    directory_changed,
    metadirectory_changed,
    abort
};

/// Written by the tool.
enum DebuggerFlag : std::uint32_t { gate = 0x01, being_debugged = 0x02, wants_directory_events = 0x04 };

enum MpiFlag : std::uint32_t {
    is_metadirectory = 0x01,
    is_directory = 0x02,
    is_starter = 0x04,
    force_to_main = 0x08,
    ignore_queues = 0x10,
    acquired_before_main = 0x20,
    partial_attach_ok = 0x40,
};

struct SpawnRecord {
    const char* parent_comm_world_id;
    std::int32_t parent_rank;
    std::int32_t sequence;
};

struct ProcessRecord {
    const char* host_name;
    const char* executable_name;
    const SpawnRecord* spawn_desc;
    const char* comm_world_id;
    std::int32_t pid;
    std::int32_t rank;
};

struct Info {
    std::array<char, 5> magic;
    std::uint8_t version;
    std::uint8_t variant;
    State debug_state;
    volatile std::uint32_t debugger_flags;
    std::uint32_t mpi_flags;
    const char* dll_name_32;
    const char* dll_name_64;
    const char* meta_host_name;
    const char* meta_executable_name;
    const char* abort_string;
    const ProcessRecord* proctable;
    const ProcessRecord* directory_table;
    const ProcessRecord* metadirectory_table;
    std::int32_t proctable_size;
    std::int32_t directory_size;
    std::int32_t metadirectory_size;
    std::int32_t meta_pid;
    std::array<std::int32_t, 8> padding;
};

inline constexpr std::size_t addr = sizeof(void*);

static_assert(offsetof(SpawnRecord, parent_rank) == addr && offsetof(SpawnRecord, sequence) == addr + 4);
static_assert(offsetof(ProcessRecord, executable_name) == addr &&
              offsetof(ProcessRecord, spawn_desc) == 2 * addr);
static_assert(offsetof(ProcessRecord, comm_world_id) == 3 * addr && offsetof(ProcessRecord, pid) == 4 * addr);
static_assert(offsetof(ProcessRecord, rank) == 4 * addr + 4 && sizeof(ProcessRecord) == 4 * addr + 8);
static_assert(offsetof(Info, version) == 5 && offsetof(Info, variant) == 6 &&
              offsetof(Info, debug_state) == 7);
static_assert(offsetof(Info, debugger_flags) == 8 && offsetof(Info, mpi_flags) == 12);
static_assert(offsetof(Info, dll_name_32) == 16 && offsetof(Info, dll_name_64) == 16 + addr);
static_assert(offsetof(Info, meta_host_name) == 16 + 2 * addr &&
              offsetof(Info, meta_executable_name) == 16 + 3 * addr);
static_assert(offsetof(Info, abort_string) == 16 + 4 * addr && offsetof(Info, proctable) == 16 + 5 * addr);
static_assert(offsetof(Info, directory_table) == 16 + 6 * addr &&
              offsetof(Info, metadirectory_table) == 16 + 7 * addr);
static_assert(offsetof(Info, proctable_size) == 16 + 8 * addr &&
              offsetof(Info, directory_size) == 20 + 8 * addr);
static_assert(offsetof(Info, metadirectory_size) == 24 + 8 * addr &&
              offsetof(Info, meta_pid) == 28 + 8 * addr);
static_assert(sizeof(Info) == 64 + 8 * addr);

}  // namespace debugger_stop::mpi2dd
