#include "recorder/abi.hpp"

namespace debugger_stop::recorder {
namespace {

/// Also that of Intel MPI, MVAPICH and Cray's.
constexpr Abi mpich_abi{.family = Abi::Family::mpich,
                        .handle_size = 4,
                        .status_size = 20,
                        .source_in_status = 8,
                        .status_ignore = 1,
                        .any_source = -2,
                        .any_tag = -1,
                        .proc_null = -1,
                        .thread_multiple = 3,
                        .comm_world = 0x44000000,
                        .comm_self = 0x44000001,
                        .comm_null = 0x04000000,
                        .datatype_null = 0x0c000000,
                        .request_null = 0x2c000000};

/// That of MPI 5.0.
constexpr Abi standard_abi{.family = Abi::Family::standard,
                           .handle_size = 8,
                           .status_size = 32,
                           .any_source = -1,
                           .any_tag = -2,
                           .proc_null = -3,
                           .thread_multiple = 4096,
                           .comm_world = 0x101,
                           .comm_self = 0x102,
                           .comm_null = 0x100,
                           .datatype_null = 0x200,
                           .request_null = 0x180};

Abi open_mpi_abi() {
    const auto object = [](const char* name) {
        return reinterpret_cast<Word>(find_variable(recorded_scope, name));
    };
    return {.family = Abi::Family::open_mpi,
            .handle_size = 8,
            .status_size = 24,
            .any_source = -1,
            .any_tag = -1,
            .proc_null = -2,
            .thread_multiple = 3,
            .comm_world = object("ompi_mpi_comm_world"),
            .comm_self = object("ompi_mpi_comm_self"),
            .comm_null = object("ompi_mpi_comm_null"),
            .datatype_null = object("ompi_mpi_datatype_null"),
            .request_null = object("ompi_request_null")};
}

template <typename Function>
bool find(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(find_next(recorded_scope, name));
    return function != nullptr;
}

bool has_standard_abi() {
    int (*get_version)(int*, int*) = nullptr;
    int major = 0;
    int minor = 0;
    return find(get_version, "PMPI_Abi_get_version") && get_version(&major, &minor) == 0 && major == 1;
}

}  // namespace

bool identify_mpi(Scope scope) {
    recorded_scope = scope;
    if (!(find(queries.query_thread, "PMPI_Query_thread") && find(queries.type_size, "PMPI_Type_size_x") &&
          find(queries.test_cancelled, "PMPI_Test_cancelled") &&
          find(queries.comm_test_inter, "PMPI_Comm_test_inter") &&
          find(queries.comm_group, "PMPI_Comm_group") &&
          find(queries.comm_remote_group, "PMPI_Comm_remote_group") &&
          find(queries.group_rank, "PMPI_Group_rank") && find(queries.group_size, "PMPI_Group_size") &&
          find(queries.group_translate_ranks, "PMPI_Group_translate_ranks") &&
          find(queries.group_free, "PMPI_Group_free")))
        return false;

    // A library that translates one ABI into another has the other's symbols beside it, but not in it.
    const auto library_has = [](const char* name) {
        return are_in_one_file(find_next(recorded_scope, name), reinterpret_cast<void*>(queries.comm_group));
    };
    if (library_has("ompi_mpi_comm_world")) {
        abi = open_mpi_abi();
    } else if (library_has("MPIR_Dup_fn")) {
        abi = mpich_abi;
    } else if (library_has("PMPI_Abi_get_version") && has_standard_abi()) {
        abi = standard_abi;
    }
    return abi.handle_size != 0;
}

}  // namespace debugger_stop::recorder
