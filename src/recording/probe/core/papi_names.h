/* Finds what PAPI's names stand for.
 *
 * The processor's events are not counted through PAPI, but in the probe's own group. PAPI pins its events. So they would keep out
 * those of a program that counts too, and would stay off for good once another user had taken the counters. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

/* Gives each of PAPI's counters in the settings its terms, its code in another component, or a fault. */
void look_up_papi_names(void);

#pragma GCC visibility pop
