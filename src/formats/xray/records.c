#include "formats/xray/records.h"

const char *const xray_kind_names[XRAY_KIND_COUNT] = {"function-enter",     "function-exit", "function-tail-exit",
                                                      "function-enter-arg", "custom-event",  "typed-event"};

void xray_batch_fini(struct xray_batch *batch)
{
    vector_fini(&batch->records);
    vector_fini(&batch->notes);
}

void xray_batch_add(struct xray_batch *batch, const struct xray_record *record, const uint8_t *notes)
{
    struct xray_record *copy = vector_push(&batch->records, *record);
    if (record->note)
        copy->note = notes_copy(&batch->notes, notes_of(notes, record->note));
}
