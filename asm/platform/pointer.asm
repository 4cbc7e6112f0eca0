; The mouse, as both platforms see it.
%include "platform/shared.inc"

variable pointer_mode, 4
variable pointer_places, MAX_KEY_EVENTS * Place_size
variable pointer_turn_right, 4
variable pointer_turn_up, 4

leaf pointer_set_mode
    mov     [pointer_mode], edi
endproc
