# /// script
# requires-python = ">=3.15"
# dependencies = ["huggingface-hub", "piper-tts>=1.3", "pyroomacoustics", "scipy", "soundfile"]
# ///
"""Make the demo's recording: two synthetic voices at a table, heard by four microphones.

    uv run scripts/make_recording.py

The recording is for demonstration only: nothing is tuned on it, and the room was not chosen by
how well it separates.
"""

import json
from pathlib import Path

import numpy as np
import pyroomacoustics
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from scipy.signal import resample_poly

FOLDER = Path(__file__).resolve().parents[1] / "service/lielearn_service/recording"
RATE, SECONDS = 16000, 12
MICROPHONES, RADIUS = 4, 0.045
ROOM, REVERBERATION_SECONDS = (5.5, 4.2, 2.7), 0.3
ARRAY_CENTRE = np.array([2.6, 2.0, 0.8])
DISTANCE, MOUTH_HEIGHT = 1.0, 1.15
NOISE_DB = -40  # each microphone's own, relative to the speech

TALKERS = [
    {
        "voice": "ljspeech",
        "azimuth": 40,
        "text": "The ferry leaves the harbour at a quarter past seven, so pack your bag tonight. "
        "If the wind stays low, we should reach the island before lunch, "
        "and walk up to the lighthouse by three.",
    },
    {
        "voice": "john",
        "azimuth": 160,
        "text": "For a good loaf of bread you only need flour, water, salt and a little patience. "
        "Leave the dough in a warm corner until it has doubled, "
        "then bake it in a hot oven for forty minutes.",
    },
]
CREDIT = (
    "Synthetic speech by the Piper voices en_US-ljspeech-medium and en_US-john-medium "
    "(https://huggingface.co/rhasspy/piper-voices), which were trained on public-domain "
    "recordings: Keith Ito's LJ Speech and LibriVox. Room simulated with pyroomacoustics."
)


def speak(voice_name: str, text: str) -> np.ndarray:
    stem = f"en/en_US/{voice_name}/medium/en_US-{voice_name}-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json"))
    voice = PiperVoice.load(model, config)
    # Without the synthesiser's noise, every run says the same thing in the same way.
    sentences = voice.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    speech = np.concatenate([sentence.audio_float_array for sentence in sentences])
    return resample_poly(speech, RATE, voice.config.sample_rate)


def around_array(azimuth: float, distance: float, height: float) -> np.ndarray:
    angle = np.radians(azimuth)
    return np.append(ARRAY_CENTRE[:2] + distance * np.array([np.cos(angle), np.sin(angle)]), height)


def simulate() -> np.ndarray:
    """Each talker as each microphone hears them: (talkers, samples, microphones)."""
    absorption, order = pyroomacoustics.inverse_sabine(REVERBERATION_SECONDS, ROOM)
    walls = pyroomacoustics.Material(absorption)
    room = pyroomacoustics.ShoeBox(ROOM, fs=RATE, materials=walls, max_order=order)
    for talker in TALKERS:
        mouth = around_array(talker["azimuth"], DISTANCE, MOUTH_HEIGHT)
        room.add_source(mouth, signal=speak(talker["voice"], talker["text"]))
    azimuths = 360 * np.arange(MICROPHONES) / MICROPHONES
    microphones = [around_array(azimuth, RADIUS, ARRAY_CENTRE[2]) for azimuth in azimuths]
    room.add_microphone_array(np.transpose(microphones))
    return room.simulate(return_premix=True).transpose(0, 2, 1)


def main() -> None:
    images = simulate()[:, : int(SECONDS * RATE)]
    images /= images[:, :, :1].std(axis=1, keepdims=True)  # equally loud at microphone 0
    mixture = images.sum(axis=0)
    noise = np.random.default_rng(0).standard_normal(mixture.shape)
    mixture += 10 ** (NOISE_DB / 20) * mixture.std() * noise
    gain = 0.7 / np.abs(mixture).max()

    soundfile.write(FOLDER / "mixture.wav", gain * mixture, RATE, "PCM_16")
    soundfile.write(FOLDER / "talkers.flac", gain * images[:, :, 0].T, RATE, "PCM_16")
    about = {
        "geometry": f"circle:{RADIUS}",
        "azimuths": [talker["azimuth"] for talker in TALKERS],
        "texts": [talker["text"] for talker in TALKERS],
        "room_metres": ROOM,
        "reverberation_seconds": REVERBERATION_SECONDS,
        "distance_metres": DISTANCE,
        "credit": CREDIT,
    }
    (FOLDER / "about.json").write_text(json.dumps(about, indent=2) + "\n")


if __name__ == "__main__":
    main()
