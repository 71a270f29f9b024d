"""Runs in MediaPipe's environment. For each RGB array on standard input, prints a line of JSON."""

import json
import sys
import time

import mediapipe
import numpy as np

with mediapipe.solutions.pose.Pose(static_image_mode=sys.argv[1] == "stills", model_complexity=1) as pose:
    while header := sys.stdin.buffer.readline():
        height, width, new_clip = map(int, header.split())
        if new_clip:
            pose.reset()
        image = np.frombuffer(sys.stdin.buffer.read(height * width * 3), np.uint8).reshape(height, width, 3)
        started = time.process_time()
        found = pose.process(image).pose_landmarks
        seconds = time.process_time() - started
        marks = found and [[m.x * width - 0.5, m.y * height - 0.5, m.visibility] for m in found.landmark]
        print(json.dumps({"seconds": seconds, "landmarks": marks}), flush=True)
