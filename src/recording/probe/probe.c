/* The probe that `burstlake record` compiles and preloads. It sends no message of its own.
 *
 * Whatever fails here, the program's call is still made and its result returned. Only a trial, and a replay that has
 * left its log, end the program. Each part uses those before it. src/formats/probe reads the files.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* MPI libraries disagree on the `const` in this function, so their declarations are put out of the way. */
#define MPI_Pready_list declared_Pready_list
#define PMPI_Pready_list declared_profiled_Pready_list
#include <mpi.h>
#undef MPI_Pready_list
#undef PMPI_Pready_list

#ifdef VARY_LOOPS
#include <immintrin.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
/* One of our records has this name too. */
#define ENTER ENTER_IN_TABLE
#include <search.h>
#undef ENTER
#include <stddef.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#endif

#include "records.h"
#include "state.h"
#include "log.h"
#include "settings.h"
#include "modules.h"
#include "sites.h"

#include "symbols.h"
#include "perf_group.h"
#include "papi_sets.h"
#include "counters.h"
#include "trial.h"

#include "outcomes.h"
#include "watchdog.h"
#include "clocks.h"

#ifdef VARY_LOOPS
#include "sampler.h"
#include "mappings.h"
#include "pages.h"
#include "samples.h"
#include "child.h"
#include "visits.h"
/* Ranks wait for each other's children, so the times of their calls would mislead. */
enum { COUNTS_CALLS = 0 };
#else
enum { COUNTS_CALLS = 1 };
static inline void start_sampling(void) {}
static inline void end_burst(void) {}
static inline void begin_burst(int is_after_failed_poll) { (void)is_after_failed_poll; }
static inline void stop_sampling(void) {}
#endif

#include "threads.h"
#include "calls.h"
#include "communicators.h"
#include "requests.h"
#include "constructors.h"
#include "probes.h"
#include "lifetimes.h"
#include "completions.h"
#include "partitions.h"

#define COUNT int
#define PLACE int
#define SIZED(name) name
#include "messages.h"
#include "collectives.h"
#include "other_waits.h"
#undef COUNT
#undef PLACE
#undef SIZED

/* MPI 4 has these calls again with large counts, and mpi4py uses only those. */
#if MPI_VERSION >= 4
#define COUNT MPI_Count
#define PLACE MPI_Aint
#define SIZED(name) name##_c
#include "messages.h"
#include "collectives.h"
#include "other_waits.h"
#endif

#include "job.h"
