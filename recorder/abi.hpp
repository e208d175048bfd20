// How the three families of MPI differ in their handles, constants and statuses.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "recorder/lookup.hpp"

namespace debugger_stop::recorder {

/// An argument or a handle. On x86-64 and AArch64 each argument of MPI's takes one register or stack slot.
using Word = std::uintptr_t;

/// Large enough for any MPI's.
struct Status {
    alignas(8) std::array<char, 32> bytes;
};

struct Abi {
    enum class Family : std::uint8_t { open_mpi, mpich, standard };

    Family family;
    unsigned handle_size;
    unsigned status_size;
    unsigned source_in_status;  ///< An offset. The tag follows it.
    Word status_ignore;
    int any_source;
    int any_tag;
    int proc_null;
    int thread_multiple;
    Word comm_world;
    Word comm_self;
    Word comm_null;
    Word datatype_null;
    Word request_null;

    static constexpr int undefined = -32766;
    static constexpr int error_count = 2;
    static constexpr int error_other = 16;  ///< In MPICH the number means another error, which does as well.

    /// Only the lower half of an int's word is defined.
    Word handle(Word argument) const {
        return handle_size == sizeof(Word) ? argument : static_cast<std::uint32_t>(argument);
    }
    Word handle_at(Word array, std::size_t index = 0) const {
        return handle_size == sizeof(Word) ? reinterpret_cast<const Word*>(array)[index]
                                           : reinterpret_cast<const std::uint32_t*>(array)[index];
    }

    int source_of(Word status) const { return *reinterpret_cast<const int*>(status + source_in_status); }
    int tag_of(Word status) const { return source_of(status + sizeof(int)); }

    /// Asking MPI about a wrong one would raise an error that is not the program's.
    bool is_datatype(Word type) const {
        constexpr Word kind_of_object = 0x3c000000;
        return family == Family::mpich ? (type & kind_of_object) == datatype_null && type >> 30 != 0
                                       : type != 0 && type != datatype_null;
    }
};

/// What the recorder itself asks of MPI. None of these communicates.
struct Queries {
    int (*query_thread)(int* level);
    int (*type_size)(Word type, std::int64_t* size);
    int (*test_cancelled)(Word status, int* flag);
    int (*comm_test_inter)(Word communicator, int* flag);
    int (*comm_group)(Word communicator, Word* group);
    int (*comm_remote_group)(Word communicator, Word* group);
    int (*group_rank)(Word group, int* rank);
    int (*group_size)(Word group, int* size);
    int (*group_translate_ranks)(Word from, int count, const int* ranks, Word to, int* translated);
    int (*group_free)(Word* group);
};

inline Abi abi;
inline Queries queries;
inline Scope recorded_scope;

/// Fills in those three. False if this MPI is of no family that we know.
bool identify_mpi(Scope scope);

}  // namespace debugger_stop::recorder
