"""Signal processing."""

from thalweg.signal._cosine import dct, idct
from thalweg.signal._fourier import (
    fft,
    fft2d,
    fft3d,
    fftnd,
    fftshift,
    ifft,
    ifft2d,
    ifft3d,
    ifftnd,
    ifftshift,
    irfft,
    irfft2d,
    irfft3d,
    irfftnd,
    rfft,
    rfft2d,
    rfft3d,
    rfftnd,
)
from thalweg.signal._frames import frame, overlap_and_add
from thalweg.signal._mel import linear_to_mel_weight_matrix, mfccs_from_log_mel_spectrograms
from thalweg.signal._short_time import inverse_mdct, inverse_stft, inverse_stft_window_fn, mdct, stft
from thalweg.signal._windows import (
    hamming_window,
    hann_window,
    kaiser_bessel_derived_window,
    kaiser_window,
    vorbis_window,
)
