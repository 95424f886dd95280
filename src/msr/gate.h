/* The host's policy on raw register writes. ibsd-ibs(7) explains each refusal. */
#pragma once

#include "base/reason.h"

/* -EPERM if the taint of a first write would panic the kernel. */
int gate_check_taint(const char *root, struct reason *why);

/* -EPERM if an NMI that nobody claims would panic the kernel. */
int gate_check_nmi(const char *root, struct reason *why);

/* Lockdown and msr.allow_writes=off share one errno. This tells them apart, and returns -EPERM. */
int gate_explain_forbidden(const char *root, struct reason *why);
