/* Solves one system with hypre's conjugate gradients and BoomerAMG, on one rank.
 *
 * Usage: driver SYSTEM SOLUTION TOLERANCE STRONG_THRESHOLD AGGRESSIVE_LEVELS
 *
 * SYSTEM holds, in the machine's byte order: the number of rows and of entries, each row's length and each
 * entry's column, all as 32-bit integers; then the entries and the right-hand side, as doubles. It prints the
 * iterations, and the processor seconds of the set-up and of the solve. Handing over the matrix is not timed. */

#include <HYPRE.h>
#include <HYPRE_parcsr_ls.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

_Static_assert(sizeof(HYPRE_Int) == 4 && sizeof(HYPRE_BigInt) == 4, "hypre must have 32-bit indices");

static void fail(const char *what) {
  fprintf(stderr, "the hypre driver failed to %s\n", what);
  exit(1);
}

static void *take(FILE *file, size_t count, size_t size) {
  void *values = malloc(count * size);
  if (!values || fread(values, size, count, file) != count) fail("read the system");
  return values;
}

static double seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static HYPRE_ParVector vector(HYPRE_IJVector *own, int rows, const int32_t *all, const double *values) {
  HYPRE_ParVector result;
  HYPRE_IJVectorCreate(MPI_COMM_WORLD, 0, rows - 1, own);
  HYPRE_IJVectorSetObjectType(*own, HYPRE_PARCSR);
  HYPRE_IJVectorInitialize(*own);
  HYPRE_IJVectorSetValues(*own, rows, all, values);
  HYPRE_IJVectorAssemble(*own);
  HYPRE_IJVectorGetObject(*own, (void **)&result);
  return result;
}

int main(int count, char **arguments) {
  if (count != 6) fail("understand its arguments");
  MPI_Init(&count, &arguments);
  HYPRE_Init();
  FILE *file = fopen(arguments[1], "rb");
  if (!file) fail("open the system");
  const int32_t *sizes = take(file, 2, 4);
  const int rows = sizes[0];
  int32_t *lengths = take(file, rows, 4), *columns = take(file, sizes[1], 4);
  double *entries = take(file, sizes[1], 8), *load = take(file, rows, 8);
  int32_t *all = calloc(rows, 4), *none = calloc(rows, 4);
  double *solution = calloc(rows, 8);
  if (!all || !none || !solution) fail("allocate");
  for (int row = 0; row < rows; ++row) all[row] = row;

  HYPRE_IJMatrix own_a;
  HYPRE_IJVector own_b, own_x;
  HYPRE_ParCSRMatrix a;
  HYPRE_IJMatrixCreate(MPI_COMM_WORLD, 0, rows - 1, 0, rows - 1, &own_a);
  HYPRE_IJMatrixSetObjectType(own_a, HYPRE_PARCSR);
  HYPRE_IJMatrixSetDiagOffdSizes(own_a, lengths, none);
  HYPRE_IJMatrixInitialize(own_a);
  HYPRE_IJMatrixSetValues(own_a, rows, lengths, all, columns, entries);
  HYPRE_IJMatrixAssemble(own_a);
  HYPRE_IJMatrixGetObject(own_a, (void **)&a);
  HYPRE_ParVector b = vector(&own_b, rows, all, load), x = vector(&own_x, rows, all, solution);

  /* HMIS coarsening, extended+i interpolation with four entries a row, and one V-cycle of l1 Gauss-Seidel,
   * forward on the way down and backward on the way up. */
  HYPRE_Solver cg, amg;
  HYPRE_BoomerAMGCreate(&amg);
  HYPRE_BoomerAMGSetCoarsenType(amg, 10);
  HYPRE_BoomerAMGSetInterpType(amg, 6);
  HYPRE_BoomerAMGSetPMaxElmts(amg, 4);
  HYPRE_BoomerAMGSetCycleRelaxType(amg, 13, 1);
  HYPRE_BoomerAMGSetCycleRelaxType(amg, 14, 2);
  HYPRE_BoomerAMGSetKeepTranspose(amg, 1);
  HYPRE_BoomerAMGSetStrongThreshold(amg, atof(arguments[4]));
  HYPRE_BoomerAMGSetAggNumLevels(amg, atoi(arguments[5]));
  HYPRE_BoomerAMGSetTol(amg, 0.0);
  HYPRE_BoomerAMGSetMaxIter(amg, 1);
  HYPRE_ParCSRPCGCreate(MPI_COMM_WORLD, &cg);
  HYPRE_ParCSRPCGSetTol(cg, atof(arguments[3]));
  HYPRE_ParCSRPCGSetTwoNorm(cg, 1);
  HYPRE_ParCSRPCGSetMaxIter(cg, 1000);
  HYPRE_ParCSRPCGSetPrecond(cg, HYPRE_BoomerAMGSolve, HYPRE_BoomerAMGSetup, amg);

  const double start = seconds();
  if (HYPRE_ParCSRPCGSetup(cg, a, b, x)) fail("set up");
  const double middle = seconds();
  if (HYPRE_ParCSRPCGSolve(cg, a, b, x)) fail("converge");
  const double end = seconds();

  HYPRE_Int iterations;
  HYPRE_ParCSRPCGGetNumIterations(cg, &iterations);
  HYPRE_IJVectorGetValues(own_x, rows, all, solution);
  file = fopen(arguments[2], "wb");
  if (!file || fwrite(solution, 8, rows, file) != (size_t)rows || fclose(file)) fail("write the solution");
  printf("%d %f %f\n", iterations, middle - start, end - middle);
  HYPRE_Finalize();
  MPI_Finalize();
  return 0;
}
