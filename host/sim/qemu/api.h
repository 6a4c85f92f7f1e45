/*
 * The parts of QEMU that the plugin calls. Its plugin interface cannot change a register, so most
 * of these are internals, which the executable exports for its own modules.
 */
#ifndef SIM_QEMU_API_H
#define SIM_QEMU_API_H

#include <glib.h>

#include "host/sim/catalogue.h"
#include "host/sim/core.h"

/* QEMU 10.0 passes the index of the CPU that first ran the block, so callbacks ignore it. */
#define QEMU_UNRELIABLE_INDEX unsigned int index G_GNUC_UNUSED
typedef void qemu_callback(unsigned int index, void *data);

#define QEMU_READS_REGISTERS 1 /* flag of a callback; 7.2 ignores it */
#define QEMU_PAGE 4096U

/* Rows are: who needs it, member, symbol, return type, parameters. "a|b" is whichever exists. */
#define QEMU_FUNCTIONS(F)                                                                          \
	F(ANY, on_translate, "qemu_plugin_register_vcpu_tb_trans_cb", void,                        \
	  (uint64_t, void (*)(uint64_t, void *)))                                                  \
	F(ANY, on_execute, "qemu_plugin_register_vcpu_insn_exec_cb", void,                         \
	  (void *, qemu_callback *, int, void *))                                                  \
	F(ANY, on_exit, "qemu_plugin_register_atexit_cb", void,                                    \
	  (uint64_t, void (*)(uint64_t, void *), void *))                                          \
	F(ANY, on_machine_ready, "qemu_add_machine_init_done_notifier", void, (void *))            \
	F(ANY, on_reset, "qemu_register_reset", void, (void (*)(void *), void *))                  \
	F(ANY, block_length, "qemu_plugin_tb_n_insns", size_t, (void *))                           \
	F(ANY, block_insn, "qemu_plugin_tb_get_insn", void *, (void *, size_t))                    \
	F(ANY, insn_address, "qemu_plugin_insn_vaddr", uint64_t, (void *))                         \
	F(ANY, insn_bytes, "qemu_plugin_insn_haddr", const uint8_t *, (void *))                    \
	F(ANY, get_cpu, "qemu_get_cpu", void *, (int))                                             \
	F(ANY, class_of, "object_get_class", void *, (void *))                                     \
	F(ANY, block_flags, "curr_cflags", uint32_t, (void *))                                     \
	F(ANY, single_step, "cpu_single_step", void, (void *, int))                                \
	F(ANY, request_exit, "cpu_exit", void, (void *))                                           \
	F(ANY, kick, "qemu_cpu_kick", void, (void *))                                              \
	F(ANY, restore_state, "cpu_restore_state", bool, (void *, uintptr_t))                      \
	F(ANY, loop_exit, "cpu_loop_exit", void, (void *))                                         \
	F(ANY, locked, "qemu_mutex_iothread_locked|bql_locked", bool, (void))                      \
	F(ANY, lock, "qemu_mutex_lock_iothread_impl|bql_lock_impl", void, (const char *, int))     \
	F(ANY, unlock, "qemu_mutex_unlock_iothread|bql_unlock", void, (void))                      \
	F(ANY, physical_rw, "cpu_physical_memory_rw", void, (uint64_t, void *, uint64_t, bool))    \
	F(ANY, physical_is_io, "cpu_physical_memory_is_io", bool, (uint64_t))                      \
	F(ANY, physical_page, "cpu_get_phys_page_debug", uint64_t, (void *, uint64_t))             \
	F(ANY, icount_ns, "icount_get", int64_t, (void))                                           \
	F(ANY, icount_raw, "icount_get_raw", int64_t, (void))                                      \
	F(ANY, icount_to_ns, "icount_to_ns", int64_t, (int64_t))                                   \
	F(ANY, timer_init, "timer_init_full", void,                                                \
	  (void *, void *, int, int, int, void (*)(void *), void *))                               \
	F(ANY, timer_set, "timer_mod_ns", void, (void *, int64_t))                                 \
	F(ANY, timer_cancel, "timer_del", void, (void *))                                          \
	F(ANY, is_running, "runstate_is_running", bool, (void))                                    \
	F(ANY, stop, "vm_stop", int, (int))                                                        \
	F(ANY, request_reset, "qemu_system_reset_request", void, (int))                            \
	F(ANY, write_register, "x86_cpu_gdb_write_register|ppc_cpu_gdb_write_register", int,       \
	  (void *, uint8_t *, int))                                                                \
	F(ANY, do_interrupt, "x86_cpu_do_interrupt|ppc_cpu_do_interrupt", void, (void *))          \
	F(X86, cpuid, "cpu_x86_cpuid", void,                                                       \
	  (void *, uint32_t, uint32_t, uint32_t *, uint32_t *, uint32_t *, uint32_t *))            \
	F(X86, accelerator, "cpus_get_accel", void **, (void))                                     \
	F(X86, child, "object_resolve_path_component", void *, (void *, const char *))             \
	F(X86, arithmetic_flags, "cpu_cc_compute_all", uint32_t, (void *, int))                    \
	F(X86, raise, "raise_exception_err", void, (void *, int, int))                             \
	F(X86, intercept, "cpu_svm_check_intercept_param", void,                                   \
	  (void *, uint32_t, uint64_t, uintptr_t))                                                 \
	F(X86, pending_interrupt, "x86_cpu_pending_interrupt", int, (void *, int))                 \
	F(X86, load8, "cpu_ldub_data_ra", uint32_t, (void *, uint64_t, uintptr_t))                 \
	F(X86, load64, "cpu_ldq_le_data_ra", uint64_t, (void *, uint64_t, uintptr_t))              \
	F(X86, store64, "cpu_stq_le_data_ra", void, (void *, uint64_t, uint64_t, uintptr_t))       \
	F(X86, save_fpu, "x86_cpu_xsave_all_areas", void, (void *, void *, uint32_t))              \
	F(X86, load_fpu, "x86_cpu_xrstor_all_areas", void, (void *, const void *, uint32_t))       \
	F(X86, apply_fpu_control, "update_fp_status", void, (void *))                              \
	F(X86, apply_mxcsr, "update_mxcsr_status", void, (void *))

struct qemu_api {
	unsigned int major, minor;
#define MEMBER(who, member, symbol, type, parameters)                                              \
	type(*member) parameters; /* NOLINT(bugprone-macro-parentheses) */
	QEMU_FUNCTIONS(MEMBER)
#undef MEMBER
};

extern struct qemu_api qemu;

/* Fills in the version alone, or leaves it zero. */
void qemu_find_version(void);

/* Fills in the functions. The error is one line for the user. */
bool qemu_bind(enum sim_arch arch, GError **error);

/* Whether a pointer is to code or static data of QEMU itself. */
bool qemu_owns(const void *pointer);

/* Takes QEMU's big lock unless it is held; hand the result to qemu_release(). */
bool qemu_acquire(void);
void qemu_release(bool acquired);

/* Says why the simulator cannot go on, and ends QEMU. */
G_GNUC_NORETURN void qemu_refuse(const char *why);

#endif
