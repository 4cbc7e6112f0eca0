; What the code that both platforms share offers to each of them.
%ifndef SHARED_INC
%define SHARED_INC
%include "platform.inc"

; fps.asm
public fps_count_frame, fps_restart

; keys.asm
public key_clock, keys_begin_tick, key_queue, key_report, key_typed
public pointer_mode, pointer_place, pointer_moved

%endif
