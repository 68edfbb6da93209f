// Runs problems through libCEED's public interface, for the program that holds our pipes.
//
//   driver RESOURCE
//
// A message is a 64-bit count of bytes, then an array in the machine's own byte order. A request is a
// message of two ints, a `Request` and its argument. src/peer/mod.rs is the other end, and says what
// follows each request. libCEED's default handler ends the process on any error, with its message.
#define _POSIX_C_SOURCE 200809L
#include <ceed.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

#include "neo_hookean.h"

enum Request { PREPARE, RUN, RELEASE };
enum Task { APPLY, DIAGONAL, MATRIX };
enum Physics { MASS, LAPLACE, NEO_HOOKEAN };

// A field's mesh and tables. With `tensor`, the tables are those of one direction.
typedef struct {
  struct {
    int elements, element_nodes, nodes, components, tensor, table_nodes, table_points;
  } *size;
  CeedInt    *offsets;
  CeedScalar *values, *gradients, *points, *weights;
} Arrays;

typedef struct {
  CeedElemRestriction restriction;
  CeedBasis           basis;
} Space;

// What a warm call needs.
typedef struct {
  enum Task    task;
  CeedOperator op;
  CeedVector   x, output;
} Prepared;

static Ceed        ceed;
static CeedMemType memory;

static void require(int condition, const char *complaint) {
  if (condition) return;
  fprintf(stderr, "libCEED driver: %s\n", complaint);
  exit(1);
}

// The next message, or NULL at the end of the input.
static void *receive_or_end(void) {
  uint64_t bytes;
  if (fread(&bytes, sizeof bytes, 1, stdin) != 1) return NULL;
  void *message = malloc(bytes + 1);
  require(message != NULL, "out of memory");
  require(fread(message, 1, bytes, stdin) == bytes, "a message was cut short");
  return message;
}

static void *receive(void) {
  void *message = receive_or_end();
  require(message != NULL, "a problem was cut short");
  return message;
}

static void reply(const double *values, size_t count) {
  const uint64_t bytes = count * sizeof *values;
  require(fwrite(&bytes, sizeof bytes, 1, stdout) == 1 && fwrite(values, 1, bytes, stdout) == bytes && !fflush(stdout), "nobody is listening");
}

static double seconds_when_idle(void) {
#ifdef WITH_CUDA
  if (memory == CEED_MEM_DEVICE) require(cudaDeviceSynchronize() == cudaSuccess, "a kernel failed");
#endif
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static double free_device_bytes(void) {
  size_t available = 0;
#ifdef WITH_CUDA
  size_t total;
  if (memory == CEED_MEM_DEVICE) require(cudaMemGetInfo(&available, &total) == cudaSuccess, "the device does not say what is free");
#endif
  return available;
}

static Arrays receive_arrays(void) {
  Arrays arrays;
  arrays.size      = receive();
  arrays.offsets   = receive();
  arrays.values    = receive();
  arrays.gradients = receive();
  arrays.points    = receive();
  arrays.weights   = receive();
  return arrays;
}

static void free_arrays(Arrays arrays) {
  void *all[] = {arrays.size, arrays.offsets, arrays.values, arrays.gradients, arrays.points, arrays.weights};
  for (size_t i = 0; i < sizeof all / sizeof *all; i++) free(all[i]);
}

static CeedSize length(Arrays arrays) { return (CeedSize)arrays.size->nodes * arrays.size->components; }

static CeedVector vector_of(CeedScalar *values, CeedSize count) {
  CeedVector vector;
  CeedVectorCreate(ceed, count, &vector);
  CeedVectorSetArray(vector, CEED_MEM_HOST, CEED_COPY_VALUES, values);
  CeedVectorSyncArray(vector, memory);
  return vector;
}

static CeedVector zeros(CeedSize count) {
  CeedVector vector;
  CeedVectorCreate(ceed, count, &vector);
  CeedVectorSetValue(vector, 0.0);
  return vector;
}

static Space space_of(Arrays a) {
  Space     space;
  const int components = a.size->components, nodes = a.size->table_nodes, points = a.size->table_points;
  CeedElemRestrictionCreate(ceed, a.size->elements, a.size->element_nodes, components, a.size->nodes, length(a), CEED_MEM_HOST, CEED_COPY_VALUES,
                            a.offsets, &space.restriction);
  if (a.size->tensor) CeedBasisCreateTensorH1(ceed, 3, components, nodes, points, a.values, a.gradients, a.points, a.weights, &space.basis);
  else CeedBasisCreateH1(ceed, CEED_TOPOLOGY_TET, components, nodes, points, a.values, a.gradients, a.points, a.weights, &space.basis);
  return space;
}

static void destroy_space(Space space) {
  CeedElemRestrictionDestroy(&space.restriction);
  CeedBasisDestroy(&space.basis);
}

// The QFunction that stores the factors and the one that uses them, which are libCEED's own where it
// has them. Ours name their fields as those do.
typedef struct {
  CeedQFunction store, apply;
  int           stored;
  const char   *trial, *test;
} Functions;

static Functions from_gallery(const char *store, const char *apply, int stored, const char *trial, const char *test) {
  Functions functions = {.stored = stored, .trial = trial, .test = test};
  CeedQFunctionCreateInteriorByName(ceed, store, &functions.store);
  CeedQFunctionCreateInteriorByName(ceed, apply, &functions.apply);
  return functions;
}

static Functions neo_hookean(Lame *lame) {
  Functions            f = {.stored = 16, .trial = "du", .test = "dv"};
  CeedQFunctionContext context;
  CeedQFunctionContextCreate(ceed, &context);
  CeedQFunctionContextSetData(context, CEED_MEM_HOST, CEED_COPY_VALUES, sizeof *lame, lame);
  CeedQFunctionCreateInterior(ceed, 1, store_state, store_state_loc, &f.store);
  CeedQFunctionAddInput(f.store, "dx", 9, CEED_EVAL_GRAD);
  CeedQFunctionAddInput(f.store, "weights", 1, CEED_EVAL_WEIGHT);
  CeedQFunctionAddInput(f.store, "state", 9, CEED_EVAL_GRAD);
  CeedQFunctionAddOutput(f.store, "qdata", f.stored, CEED_EVAL_NONE);
  CeedQFunctionSetContext(f.store, context);
  CeedQFunctionCreateInterior(ceed, 1, apply_tangent, apply_tangent_loc, &f.apply);
  CeedQFunctionAddInput(f.apply, f.trial, 9, CEED_EVAL_GRAD);
  CeedQFunctionAddInput(f.apply, "qdata", f.stored, CEED_EVAL_NONE);
  CeedQFunctionAddOutput(f.apply, f.test, 9, CEED_EVAL_GRAD);
  CeedQFunctionSetContext(f.apply, context);
  CeedQFunctionSetContextWritable(f.apply, false);
  CeedQFunctionContextDestroy(&context);
  return f;
}

static Functions functions_of(enum Physics physics, int components, Lame *lame) {
  if (physics == MASS) return from_gallery("Mass3DBuild", components == 1 ? "MassApply" : "Vector3MassApply", 1, "u", "v");
  if (physics == LAPLACE) return from_gallery("Poisson3DBuild", components == 1 ? "Poisson3DApply" : "Vector3Poisson3DApply", 6, "du", "dv");
  return neo_hookean(lame);
}

// The operator, with its factors stored. It keeps alive what it needs, and the rest is released.
static CeedOperator operator_of(Functions f, Arrays field, Arrays mesh, CeedScalar *coordinates, CeedScalar *state) {
  const Space         space = space_of(field), geometry = space_of(mesh);
  CeedInt             points;
  CeedElemRestriction at_points;
  CeedVector          factors, positions = vector_of(coordinates, length(mesh)), displacement = state ? vector_of(state, length(field)) : NULL;
  CeedOperator        store, apply;
  CeedBasisGetNumQuadraturePoints(space.basis, &points);
  const CeedSize count = (CeedSize)field.size->elements * points * f.stored;
  require(count <= INT32_MAX, "libCEED cannot index this many stored factors; ask for fewer unknowns");
  CeedElemRestrictionCreateStrided(ceed, field.size->elements, points, f.stored, count, CEED_STRIDES_BACKEND, &at_points);
  CeedVectorCreate(ceed, count, &factors);

  CeedOperatorCreate(ceed, f.store, CEED_QFUNCTION_NONE, CEED_QFUNCTION_NONE, &store);
  CeedOperatorSetField(store, "dx", geometry.restriction, geometry.basis, CEED_VECTOR_ACTIVE);
  CeedOperatorSetField(store, "weights", CEED_ELEMRESTRICTION_NONE, geometry.basis, CEED_VECTOR_NONE);
  if (state) CeedOperatorSetField(store, "state", space.restriction, space.basis, displacement);
  CeedOperatorSetField(store, "qdata", at_points, CEED_BASIS_NONE, CEED_VECTOR_ACTIVE);
  CeedOperatorApply(store, positions, factors, CEED_REQUEST_IMMEDIATE);

  CeedOperatorCreate(ceed, f.apply, CEED_QFUNCTION_NONE, CEED_QFUNCTION_NONE, &apply);
  CeedOperatorSetField(apply, f.trial, space.restriction, space.basis, CEED_VECTOR_ACTIVE);
  CeedOperatorSetField(apply, "qdata", at_points, CEED_BASIS_NONE, factors);
  CeedOperatorSetField(apply, f.test, space.restriction, space.basis, CEED_VECTOR_ACTIVE);

  CeedOperatorDestroy(&store);
  CeedQFunctionDestroy(&f.store);
  CeedQFunctionDestroy(&f.apply);
  CeedVectorDestroy(&factors);
  CeedVectorDestroy(&positions);
  CeedVectorDestroy(&displacement);
  CeedElemRestrictionDestroy(&at_points);
  destroy_space(space);
  destroy_space(geometry);
  return apply;
}

static void call(const Prepared *p) {
  if (p->task == APPLY) CeedOperatorApply(p->op, p->x, p->output, CEED_REQUEST_IMMEDIATE);
  else if (p->task == DIAGONAL) CeedOperatorLinearAssembleDiagonal(p->op, p->output, CEED_REQUEST_IMMEDIATE);
  else CeedOperatorLinearAssemble(p->op, p->output);
}

// Replies with the output, or for a matrix with its product with x.
static void reply_with_result(const Prepared *p, const CeedInt *rows, const CeedInt *columns) {
  CeedSize          unknowns, entries;
  const CeedScalar *output, *x;
  CeedVectorGetLength(p->x, &unknowns);
  CeedVectorGetLength(p->output, &entries);
  CeedVectorGetArrayRead(p->output, CEED_MEM_HOST, &output);
  if (p->task == MATRIX) {
    double *product = calloc(unknowns, sizeof *product);
    require(product != NULL, "out of memory");
    CeedVectorGetArrayRead(p->x, CEED_MEM_HOST, &x);
    for (CeedSize k = 0; k < entries; k++) product[rows[k]] += output[k] * x[columns[k]];
    CeedVectorRestoreArrayRead(p->x, &x);
    reply(product, unknowns);
    free(product);
  } else reply(output, unknowns);
  CeedVectorRestoreArrayRead(p->output, &output);
}

static Prepared prepare(enum Task task) {
  int         *physics = receive();
  Lame        *lame    = receive();
  const Arrays field = receive_arrays(), mesh = receive_arrays();
  CeedScalar  *coordinates = receive(), *state = receive(), *x = receive();
  CeedInt     *rows = NULL, *columns = NULL;
  const double free_before = free_device_bytes();
  Prepared     p           = {.task = task, .x = vector_of(x, length(field)), .output = zeros(length(field))};

  const double start = seconds_when_idle();
  p.op = operator_of(functions_of(*physics, field.size->components, lame), field, mesh, coordinates, *physics == NEO_HOOKEAN ? state : NULL);
  if (task == MATRIX) {
    CeedSize entries;
    CeedOperatorLinearAssembleSymbolic(p.op, &entries, &rows, &columns);
    CeedVectorDestroy(&p.output);
    p.output = zeros(entries);
  }
  call(&p);
  const double first_seconds = seconds_when_idle() - start;

  free(physics), free(lame), free(coordinates), free(state), free(x);
  free_arrays(field), free_arrays(mesh);
  reply((double[]){first_seconds, free_before - free_device_bytes()}, 2);
  reply_with_result(&p, rows, columns);
  free(rows), free(columns);
  return p;
}

static void run(const Prepared *prepared, int calls) {
  const double start = seconds_when_idle();
  for (int i = 0; i < calls; i++) call(prepared);
  reply((double[]){seconds_when_idle() - start}, 1);
}

static void release(Prepared *prepared) {
  CeedOperatorDestroy(&prepared->op);
  CeedVectorDestroy(&prepared->x);
  CeedVectorDestroy(&prepared->output);
  reply((double[]){seconds_when_idle()}, 1);
}

int main(int count, char **arguments) {
  require(count == 2, "name one libCEED resource");
  const char *resource;
  CeedInit(arguments[1], &ceed);
  CeedGetResource(ceed, &resource);
  require(!strncmp(resource, arguments[1], strlen(resource)), "libCEED was built without the backend that was asked for");
  CeedGetPreferredMemType(ceed, &memory);
  Prepared prepared = {0};
  for (int *request; (request = receive_or_end()); free(request)) {
    if (request[0] == PREPARE) prepared = prepare(request[1]);
    else if (request[0] == RUN) run(&prepared, request[1]);
    else release(&prepared);
  }
  return 0;
}
