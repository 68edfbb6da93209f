// The Jacobian of P = mu F + (lambda ln J - mu) F^-T, derived by hand for libCEED.
//
// With G the reference gradient of the direction, H = G A, and A = d(reference)/d(deformed position):
//
//   result = mu G K + (lambda tr(H) I - pressure H^T) A^T,    pressure = lambda ln J - mu,
//
// where K is the Laplacian's geometric factor. A appears twice in the second term, so it carries the
// square root of the point's measure. A point stores A, mu K and the pressure: 16 numbers.
//
// libCEED also compiles this file for the GPU, at run time. A gradient is [direction][component][point].
#ifndef NEO_HOOKEAN_H
#define NEO_HOOKEAN_H

#include <ceed.h>
#include <math.h>

typedef struct {
  CeedScalar lambda, mu;
} Lame;

// Writes the inverse of m, and returns its determinant.
CEED_QFUNCTION_HELPER CeedScalar invert(CeedScalar m[3][3], CeedScalar inverse[3][3]) {
  for (int row = 0; row < 3; row++) {
    const CeedScalar *a = m[(row + 1) % 3], *b = m[(row + 2) % 3];
    inverse[0][row] = a[1] * b[2] - a[2] * b[1];
    inverse[1][row] = a[2] * b[0] - a[0] * b[2];
    inverse[2][row] = a[0] * b[1] - a[1] * b[0];
  }
  const CeedScalar determinant = m[0][0] * inverse[0][0] + m[0][1] * inverse[1][0] + m[0][2] * inverse[2][0];
  for (int k = 0; k < 9; k++) inverse[k / 3][k % 3] /= determinant;
  return determinant;
}

// From the gradient of the position, the weights and the gradient of the displacement.
CEED_QFUNCTION(store_state)(void *context, const CeedInt Q, const CeedScalar *const *in, CeedScalar *const *out) {
  const Lame *lame = (const Lame *)context;
  for (CeedInt q = 0; q < Q; q++) {
    CeedScalar initial[3][3], deformed[3][3], to_initial[3][3], to_deformed[3][3];
    for (int k = 0; k < 9; k++) {
      initial[k % 3][k / 3]  = in[0][k * Q + q];
      deformed[k % 3][k / 3] = in[0][k * Q + q] + in[2][k * Q + q];
    }
    const CeedScalar volume = invert(initial, to_initial), measure = in[1][q] * fabs(volume);
    const CeedScalar log_j = log(invert(deformed, to_deformed) / volume);
    int              slot  = 0;
    for (int k = 0; k < 9; k++) out[0][slot++ * Q + q] = sqrt(measure) * to_deformed[k / 3][k % 3];
    for (int a = 0; a < 3; a++) {
      for (int b = a; b < 3; b++) {
        const CeedScalar *u = to_initial[a], *v = to_initial[b];
        out[0][slot++ * Q + q] = lame->mu * measure * (u[0] * v[0] + u[1] * v[1] + u[2] * v[2]);
      }
    }
    out[0][slot * Q + q] = lame->lambda * log_j - lame->mu;
  }
  return 0;
}

// From the gradient of the direction and the stored state. The rows are written out so that the
// compiler vectorises the loop over points.
CEED_QFUNCTION(apply_tangent)(void *context, const CeedInt Q, const CeedScalar *const *in, CeedScalar *const *out) {
  const CeedScalar  lambda = ((const Lame *)context)->lambda;
  const CeedScalar *g = in[0], *s = in[1];
  CeedScalar       *result = out[0];
  CeedPragmaSIMD for (CeedInt q = 0; q < Q; q++) {
#define G(i, a) g[(3 * (a) + (i)) * Q + q]
#define S(k) s[(k) * Q + q]
#define H(i, j) (G(i, 0) * S(j) + G(i, 1) * S(3 + (j)) + G(i, 2) * S(6 + (j)))
    const CeedScalar h00 = H(0, 0), h11 = H(1, 1), h22 = H(2, 2), minus_p = -S(15), trace = lambda * (h00 + h11 + h22);
    const CeedScalar m00 = trace + minus_p * h00, m01 = minus_p * H(1, 0), m02 = minus_p * H(2, 0);
    const CeedScalar m10 = minus_p * H(0, 1), m11 = trace + minus_p * h11, m12 = minus_p * H(2, 1);
    const CeedScalar m20 = minus_p * H(0, 2), m21 = minus_p * H(1, 2), m22 = trace + minus_p * h22;
#define R(i, a, k0, k1, k2) \
  (G(i, 0) * S(k0) + G(i, 1) * S(k1) + G(i, 2) * S(k2) + m##i##0 * S(3 * a) + m##i##1 * S(3 * a + 1) + m##i##2 * S(3 * a + 2))
    const CeedScalar r00 = R(0, 0, 9, 10, 11), r01 = R(0, 1, 10, 12, 13), r02 = R(0, 2, 11, 13, 14);
    const CeedScalar r10 = R(1, 0, 9, 10, 11), r11 = R(1, 1, 10, 12, 13), r12 = R(1, 2, 11, 13, 14);
    const CeedScalar r20 = R(2, 0, 9, 10, 11), r21 = R(2, 1, 10, 12, 13), r22 = R(2, 2, 11, 13, 14);
#undef G
#undef S
#undef H
#undef R
    result[0 * Q + q] = r00, result[1 * Q + q] = r10, result[2 * Q + q] = r20;
    result[3 * Q + q] = r01, result[4 * Q + q] = r11, result[5 * Q + q] = r21;
    result[6 * Q + q] = r02, result[7 * Q + q] = r12, result[8 * Q + q] = r22;
  }
  return 0;
}

#endif
