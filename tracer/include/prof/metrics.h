/* Counters, gauges and histograms with labels. Link prof::metrics. <prof/metrics.hpp> is the same
 * in C++.
 *
 * They work with no recording, and are counter tracks in one. Any thread may call; a signal handler
 * may not. All text is copied. A call on a null metric or cell, or on one of another type, does
 * nothing and reads 0. */
#ifndef PROF_METRICS_H
#define PROF_METRICS_H

#include <prof/types.h>

typedef enum prof_metric_type {
  PROF_METRIC_COUNTER = 0,
  PROF_METRIC_GAUGE = 1, /* a double */
  PROF_METRIC_INT_GAUGE = 2,
  PROF_METRIC_BOOL_GAUGE = 3,
  PROF_METRIC_TEXT_GAUGE = 4,
  PROF_METRIC_HISTOGRAM = 5
} prof_metric_type;

enum { PROF_METRIC_MAX_LABELS = 8, PROF_METRIC_MAX_BUCKETS = 1024, PROF_METRIC_MAX_CELLS = 100000 };

typedef struct prof_metric_spec {
  prof_metric_type type;
  const char* name; /* unique in the process */
  const char* description;
  const char* const* labels;
  size_t label_count;
  /* A histogram's buckets end at scale, scale * factor, and so on. One more has all above them. */
  double scale;
  double factor;
  size_t bucket_count;
} prof_metric_spec;

typedef struct prof_histogram {
  uint64_t count;
  double sum;
  double sum_of_squares;
  double min; /* both 0 with no samples */
  double max;
} prof_histogram;

typedef struct prof_metric prof_metric;
typedef struct prof_cell prof_cell;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Returns NULL if it cannot be made, and prof_metric_error() then says why. */
prof_metric* prof_metric_create(const prof_metric_spec* spec);
const char* prof_metric_error(void);
/* Frees its name and its cells. */
void prof_metric_delete(prof_metric* metric);

/* The cell with a value for each label, valid until its metric is deleted. `sizes` is NULL for text
 * that ends in NUL. Past PROF_METRIC_MAX_CELLS, new values share one cell, which has "(other)". */
prof_cell* prof_metric_cell(prof_metric* metric, const char* const* values, const size_t* sizes);

/* To a counter or an integer gauge. A counter ignores an amount below 0. */
void prof_cell_add(prof_cell* cell, int64_t amount);
void prof_cell_set_int(prof_cell* cell, int64_t value); /* or a bool */
void prof_cell_set_double(prof_cell* cell, double value);
void prof_cell_set_text(prof_cell* cell, const char* text, size_t size);
/* To a histogram. NaN is ignored. */
void prof_cell_sample(prof_cell* cell, double value);

int64_t prof_cell_int(const prof_cell* cell); /* of a counter too */
double prof_cell_double(const prof_cell* cell);
/* Returns `bucket_count`, and points `bounds` to the highest value of each bucket. */
size_t prof_cell_bounds(const prof_cell* cell, const double** bounds);
/* `buckets` is NULL, or has room for `bucket_count` + 1. */
prof_histogram prof_cell_histogram(const prof_cell* cell, uint64_t* buckets);

/* These call back before they return, with no lock held, and return 0 if memory ran out. */
int prof_cell_text(const prof_cell* cell, prof_text_visitor visit, void* context);
/* All metrics, in Prometheus's text format 0.0.4. */
int prof_metrics_prometheus(prof_text_visitor visit, void* context);
/* Each number, named as in Prometheus's text. A histogram gives its _count and _sum. */
typedef void (*prof_number_visitor)(void* context, const char* name, int is_integer,
                                    int64_t integer, double real);
int prof_metrics_snapshot(prof_number_visitor visit, void* context);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
