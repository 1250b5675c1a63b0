/* A reducer of one's own: layers of cloud, each of which passes a fraction of the light that comes
 * from behind and adds a glow. The join is associative, does not commute, and needs no derivative.
 */
#include <adfold/adfold.h>
#include <stdio.h>

enum { PASSED, GLOW, WIDTH };
enum { LAYERS = 3 };

static void stack(const ad_real *near, const ad_real *far, ad_real *both, void *data) {
  (void)data;
  both[PASSED] = ad_mul(near[PASSED], far[PASSED]);
  both[GLOW] = ad_add(near[GLOW], ad_mul(near[PASSED], far[GLOW]));
}

static const double clear_air[WIDTH] = {[PASSED] = 1, [GLOW] = 0};
static const ad_reducer layers = {
    .size = sizeof layers, .name = "layers", .width = WIDTH, .identity = clear_air, .join = stack};

int main(void) {
  const double cloud[LAYERS * WIDTH] = {0.5, 1, 0.25, 2, 0.75, 8};
  ad_reducer_report report;
  if (ad_check_reducer(&layers, LAYERS, cloud, 0, &report) != AD_OK) {
    fprintf(stderr, "%s\n", report.message);
    return 1;
  }

  /* The same reducer serves ad_reduce_wide, scans and loops. Here it folds a kernel. */
  double gradient[LAYERS * WIDTH];
  ad_tape *tape = ad_tape_create(NULL);
  ad_array a = ad_array_input(tape, ad_shape(LAYERS, WIDTH), cloud, gradient);
  ad_index k = ad_range(tape, 0, LAYERS);
  ad_real layer[WIDTH] = {ad_at(a, k, PASSED), ad_at(a, k, GLOW)}, whole[WIDTH];
  ad_fold_wide(&layers, layer, whole, k);

  /* The glow is g0 + p0 (g1 + p1 g2). */
  ad_status status = ad_backward(tape, whole[GLOW]);
  if (status != AD_OK) fprintf(stderr, "%s\n", ad_tape_message(tape));
  printf("the cloud passes %g and glows %g\n", ad_value(whole[PASSED]), ad_value(whole[GLOW]));
  for (int n = 0; n < LAYERS; n++)
    printf("layer %d: the glow's derivatives are %g and %g\n", n, gradient[n * WIDTH + PASSED],
           gradient[n * WIDTH + GLOW]);
  ad_tape_destroy(tape);
  return status != AD_OK;
}
