// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of an answer of Noise. */
#pragma once

#include "client/render/table.h"

#define NOISE_AGREES "Every interrupt that the kernel counted is here."

void view_add_noise(struct view *view, json_object *answer);
/* Whether NOISE_AGREES holds for an answer that no filter narrowed. */
bool noise_agrees_with_kernel(json_object *answer);
