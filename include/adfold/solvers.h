/* Implicit functions and linear solves. A solution is found on plain numbers, by any means, and
 * gets its derivatives from the equations that it solves. The tape keeps nothing of the iterations.
 *
 * `tape` is that of the arrays and the taped values, and may be null if there are none. A system is
 * square, and lies within one process. Solvers work in the host's memory. On failure the solution
 * carries the error. */
#ifndef ADFOLD_SOLVERS_H
#define ADFOLD_SOLVERS_H

#include <adfold/checkpoint.h>
#include <adfold/external.h>

/* One linear system for a solver of yours, valid during that call. Its matrix is that of ad_solve,
 * the Jacobian of a residual by its unknowns, or the identity less that of a fixed-point map. New
 * fields are added at the end. */
typedef struct ad_system {
  int64_t n;
  bool transposed;                  /* solve with the matrix's transpose, as a sweep does */
  const double *b;                  /* the right-hand side, which is finite and not all zero */
  double *x;                        /* for the solution; it starts as zeros */
  const double *numbers;            /* a matrix's entries, or else the parameters, end to end */
  const int64_t *offsets, *columns; /* of a CSR matrix, and else null */
  const double *point;              /* the implicit function's solution, and else null */
  void *detail;                     /* private */
} ad_system;

/* Multiplies n numbers by the system's matrix, which is transposed if the system is. One thread at
 * a time may call this. */
AD_API ad_status ad_system_multiply(const ad_system *system, const double *vector, double *product);

/* How systems are solved. */
typedef enum ad_method {
  AD_METHOD_DEFAULT, /* by your `solve`; else directly if dense or of up to 200 unknowns, or GMRES
                      */
  AD_METHOD_DIRECT,  /* by LU factors of the whole matrix */
  AD_METHOD_KRYLOV   /* by GMRES, with your `solve`, if there is one, as its preconditioner */
} ad_method;

/* Set `size` to sizeof(ad_solver). Zero in any other field means its default, and a null solver
 * stands for all the defaults. A call copies the struct, and takes ownership of `data`: `destroy`
 * runs exactly once, at the tape's reset or destruction if the call was recorded, and else before
 * the call returns. */
typedef struct ad_solver {
  size_t size;
  /* Called for the value, the tangent, and in each sweep that reaches the solution, and again for a
   * correction where the rows differ widely in size. An error that it returns fails the solution,
   * or the sweep. */
  ad_status (*solve)(const ad_system *system, void *data);
  void *data;
  void (*retain)(void *data); /* each call runs it first, so that shared data can count its users */
  void (*destroy)(void *data);
  ad_method method;
  /* A solve by you or by GMRES gives AD_ERROR_CONVERGENCE if the norm of its residual is above this
   * share of that of b, with the rows scaled alike or not. The default is 1e-6. GMRES aims at a
   * millionth of it. */
  double tolerance;
  int64_t max_iterations; /* of GMRES; the default is 5,000 */
  uint64_t flags; /* AD_EXTERNAL_THREAD_SAFE, if sweeps may solve on several threads at once */
} ad_solver;

/* One evaluation of your equations: y, as a function of x and the parameters. New fields are added
 * at the end. */
typedef struct ad_evaluation {
  ad_tape *tape; /* for kernels and loops; it must not be reset */
  int64_t n;
  const ad_real *x; /* where the unknowns are scalars: n of them */
  ad_real *y;       /* and the n results, all of which you write */
  ad_array x_array; /* where the unknowns are an array */
  ad_array y_array; /* and its result: set it to an array of n elements, and give it up */
  const ad_buffer *parameters; /* in the order that they were given; only read them */
} ad_evaluation;

/* Equations, written on reals in any form. They are evaluated several times, in several modes, and
 * only before the call that takes them returns. They may read index maps. Any other array, and any
 * value with a derivative, must come from the parameters, or the call fails with AD_ERROR_TAPE. */
typedef ad_status (*ad_equations)(ad_evaluation *evaluation, void *data);

/* Set `size` to sizeof(ad_implicit_function), and give a residual or a map. Zero in any other field
 * means its default. */
typedef struct ad_implicit_function {
  size_t size;
  ad_equations residual; /* y is 0 at the solution */
  ad_equations map;      /* y is x at the solution */
  int64_t parameter_count;
  const ad_buffer *parameters;
  const ad_solver *solver; /* for the Jacobian's systems */
  /* The call gives AD_ERROR_RESIDUAL if a Newton step would move an unknown by more than
   * `tolerance` times the largest one, plus `absolute_tolerance`. Where a derivative is wanted, a
   * step that moves one by more than that share of itself must also keep the Jacobian within 100
   * times `tolerance`. */
  double tolerance;          /* the default is 1e-6 */
  double absolute_tolerance; /* the default is 1e-10 */
} ad_implicit_function;

/* Makes x the n numbers of `solution`, with their derivatives by the parameters. If those are
 * wanted, a singular Jacobian gives AD_ERROR_SINGULAR. */
AD_API ad_status ad_implicit(ad_tape *tape, const ad_implicit_function *function, int64_t n,
                             const double *solution, ad_real *x, void *data);

/* The same as a new array, of the shape in which `solution` lies. */
AD_API ad_array ad_implicit_array(ad_tape *tape, const ad_implicit_function *function,
                                  ad_shape shape, const double *solution, void *data);

/* An n by n matrix, which refers to your buffers. Its fields are private: make it with the
 * functions below. Entries are a buffer of scalars, of one array, or of the bytes of doubles. */
typedef struct ad_matrix {
  int kind;
  int64_t n, parameter_count;
  ad_buffer entries;
  const void *offsets, *columns;
  ad_equations product;
  const ad_buffer *parameters;
  void *data;
} ad_matrix;

/* All n * n entries, by rows. */
AD_API ad_matrix ad_matrix_dense(int64_t n, ad_buffer entries);

/* Compressed rows: entry k lies in row i if offsets[i] <= k < offsets[i + 1], and in columns[k].
 * The first offset is 0. Columns may come in any order, and entries in one place add up. */
AD_API ad_matrix ad_matrix_csr(int64_t n, const int64_t *offsets, const int64_t *columns,
                               ad_buffer entries);
AD_API ad_matrix ad_matrix_csr_int32(int64_t n, const int32_t *offsets, const int32_t *columns,
                                     ad_buffer entries);

/* A matrix that is never formed: `product` makes y the matrix times x. */
AD_API ad_matrix ad_matrix_operator(int64_t n, ad_equations product, int64_t parameter_count,
                                    const ad_buffer *parameters, void *data);

/* Solves A x = b, with derivatives by b and by the matrix's entries or parameters. Each tangent and
 * each sweep costs one more solve. x may be b. */
AD_API ad_status ad_solve(ad_tape *tape, const ad_solver *solver, ad_matrix matrix,
                          const ad_real *b, ad_real *x);

/* The same for an array of n elements. The solution is a new array of its shape. */
AD_API ad_array ad_solve_array(ad_tape *tape, const ad_solver *solver, ad_matrix matrix,
                               ad_array b);

#endif
