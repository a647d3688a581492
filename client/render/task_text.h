// SPDX-License-Identifier: GPL-2.0-or-later
/* How the tasks of a row are named to people. Each result is to be freed. */
#pragma once

#include "common/base/json.h"

/* The sender's name, with its pid or tid. */
char *task_text_sender(json_object *row);
/* The same, with its unit, pod, work item and container. */
char *task_text_origin(json_object *sender);
/* The sender's pod as NAMESPACE/NAME, or else its unit. */
char *task_text_owner(json_object *row);
/* The victim, with its virtual machine. */
char *task_text_victim(json_object *row);
