/* See arrays.h. No other file of the solvers knows how arrays are kept. */
#include "solvers/call/arrays.h"

#include "arrays/arrays.h"
#include "arrays/gradients.h"

static void hold_if_taped(adf_host_operand *operand, adf_data *data) {
  if (!adf_is_reverse(data->mode)) return;
  adf_data_hold(operand->version = data);
  adf_gradients_list(data);
}

adf_mode adf_host_read_array(adf_host_call *call, adf_host_operand *input) {
  adf_visit visit = adf_enter(call->tape, call->caller);
  adf_data *data = adf_data_of(&visit, *input->array);
  adf_mode mode = data ? data->mode : (adf_mode){0};
  if (data) {
    ad_shape dense = adf_dense(data->shape);
    input->count = data->size;
    input->numbers = adf_host_keep(call, data->size, sizeof(double));
    if (input->numbers) adf_read_values(data, input->numbers);
    if (data->tangents) input->derivatives = adf_host_scratch(call, data->size, sizeof(double));
    if (input->derivatives) adf_buffer_download(data, &dense, input->derivatives, data->tangents);
    hold_if_taped(input, data);
  }
  adf_host_check(call, adf_leave(&visit));
  return mode;
}

void adf_host_make_array(adf_host_call *call, adf_host_operand *output) {
  adf_visit visit = adf_enter(call->tape, call->caller);
  adf_data *data = adf_data_for(visit.workspace, adf_dense(*output->shape), output->numbers);
  if (data) {
    data->mode = adf_is_reverse(call->mode) ? adf_taped_mode(visit.workspace) : call->mode;
    data->values = adf_buffer_upload(data, &data->shape, output->numbers);
    if (adf_is_forward(call->mode))
      data->tangents = adf_buffer_upload(data, &data->shape, output->derivatives);
    hold_if_taped(output, data);
  }
  *output->array = adf_leave_with_array(&visit, data);
  adf_host_check(call, adf_error_status(output->array->id));
}

void adf_host_take_adjoints(adf_host_call *call, const adf_host_operand *output) {
  adf_data *data = output->version;
  if (!data->adjoint) return;
  adf_visit visit = adf_enter_unchecked(data->workspace, "ad_backward");
  adf_buffer_download(data, &data->shape, output->derivatives, data->adjoint);
  adf_adjoint_pass_on(data, NULL);
  adf_host_check(call, adf_leave(&visit));
}

void adf_host_add_adjoints(adf_host_call *call, const adf_host_operand *input) {
  adf_data *data = input->version;
  adf_visit visit = adf_enter_unchecked(data->workspace, "ad_backward");
  ad_shape dense = adf_dense(data->shape);
  adf_data added = {.workspace = data->workspace, .size = data->size};
  added.adjoint = adf_buffer_upload(data, &dense, input->derivatives);
  adf_adjoint_pass_on(&added, data);
  adf_host_check(call, adf_leave(&visit));
}

void adf_host_drop(adf_host_operand *operand) { adf_data_drop(operand->version); }
