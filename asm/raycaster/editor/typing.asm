; Typing on the status line: the level's title, its author, or a file's name.
%include "raycaster/editor/editor.inc"

variable typed_name, TITLE_ROOM + 8         ; with room to add ".level"

table typed_fields                          ; from MODE_TITLE on
    dd      level + Level.title, level + Level.author, typed_name
endtable

; Find the text that is being typed in this mode.
; out:  rdi = the text, rax = its length
leaf typed_text
    changes_only rax, rdi
    mov     edi, [editor_mode]
    mov     edi, [typed_fields + (rdi - MODE_TITLE) * 4]
    tail_call string_length
endproc after_jump

; T: begin typing the title.
proc begin_title
    call    finish
    mov     byte [editor_mode], MODE_TITLE
endproc

; Tab: go from the title to the author, or back.
proc switch_field
    cmp     byte [editor_mode], MODE_NAME
    je      .done
    call    trim_typed_text
    xor     byte [editor_mode], MODE_TITLE ^ MODE_AUTHOR
.done:
endproc

; Remove spaces from the end of the typed text, since a file would not keep them.
proc trim_typed_text
    call    typed_text
.trim:
    dec     eax
    js      .done
    cmp     byte [rdi + rax], ' '
    jne     .done
    mov     byte [rdi + rax], 0
    jmp     .trim
.done:
endproc

; Finish whatever is under way, typing included.
proc end_typing
    mov     eax, [editor_mode]
    sub     eax, MODE_TITLE
    cmp     eax, MODE_NAME - MODE_TITLE
    ja      .finish
    call    trim_typed_text
.finish:
    tail_call finish
endproc after_jump

; Backspace: remove the last character, which may be several bytes.
proc rub_out
    call    typed_text
.byte:
    dec     eax
    js      .done
    xor     ecx, ecx
    xchg    cl, [rdi + rax]
    cmp     cl, UTF8_LEAD
    jl      .byte
.done:
endproc

; Add the character that a key types. A space at the start is ignored.
; in:   esi = KeyEvent
proc type_character
    shr     esi, KeyEvent.character * 8
    cmp     esi, ' '
    jb      .done
    call    typed_text
    cmp     eax, MAX_TITLE_BYTES
    jae     .done
    test    eax, eax
    jnz     .add
    cmp     esi, ' '
    je      .done
.add:
    mov     [rdi + rax], sil
.done:
endproc
