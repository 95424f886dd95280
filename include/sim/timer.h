/* The IBS op registers, modelled on the kernel's cpu-clock timer: a real profile with no PMU. */
#pragma once

#include "msr/backend.h"

/* Whether the kernel permits it is the gate's answer. It holds no descriptor while unarmed. */
struct msr_backend *timer_backend_new(void);
