# A job that may reach one host and nothing else. Put in an image that has Python, and a host of your own.
apiVersion: batch/v1
kind: Job
metadata:
  name: sandboxed
spec:
  backoffLimit: 0
  template:
    metadata:
      # The policy belongs to the pod, not to the Job.
      annotations:
        sentryrun.policy: |
          {
            "version": 1,
            "network": {"allow": ["pkg.example.com"]},
            "limits": {"timeout": "10m"}
          }
    spec:
      runtimeClassName: sentryrun
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: job
          image: registry.example.com/python:3
          command:
            - python3
            - -c
            - |
              import socket
              for host in ("pkg.example.com", "other.example.com"):
                  try:
                      socket.create_connection((host, 443), timeout=30).close()
                      print(host, "is reached")
                  except OSError:
                      print(host, "is not")
          resources:
            limits:
              memory: 256Mi
              cpu: "1"
