# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'bucket_writer.c',
  'dbfile.c',
  'histogram_sql.c',
  'name_writer.c',
  'prune.c',
  'prune_buckets.c',
  'prune_lists.c',
  'prune_names.c',
  'prune_singles.c',
  'retention.c',
  'row_queue.c',
  'single_writer.c',
  'size_cap.c',
  'writer.c',
)
