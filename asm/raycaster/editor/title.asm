; Typing the level's title.
%include "macros.inc"
%include "raycaster/editor/editor.inc"
extern level, string_length, editor_mode, finish

proc begin_title
    call    finish
    mov     byte [editor_mode], MODE_TITLE
endproc

; Finish, leaving no blank at the title's end, where a file could not keep it.
proc end_title
    mov     edi, level + Level.title
    call    string_length
.trim:
    dec     eax
    js      .done
    cmp     byte [rdi + rax], ' '
    jne     .done
    mov     byte [rdi + rax], 0
    jmp     .trim
.done:
    return  finish
endproc noreturn

; Take away the last character.
proc title_rub_out
    mov     edi, level + Level.title
    call    string_length
.byte:
    dec     eax
    js      .done
    xor     ecx, ecx
    xchg    cl, [rdi + rax]
    cmp     cl, UTF8_LEAD
    jl      .byte
.done:
endproc

; A title cannot begin with a blank, nor with the % that marks another format.
; in:   esi = KeyEvent
proc title_type
    shr     esi, KeyEvent.character * 8
    cmp     esi, ' '
    jb      .done
    mov     edi, level + Level.title
    call    string_length
    cmp     eax, MAX_TITLE_BYTES
    jae     .done
    test    eax, eax
    jnz     .add
    cmp     esi, ' '
    je      .done
    cmp     esi, '%'
    je      .done
.add:
    mov     [rdi + rax], sil
.done:
endproc
