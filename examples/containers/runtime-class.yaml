# Lets a pod ask for the handler that containerd.toml adds: kubectl apply -f runtime-class.yaml
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: sentryrun
handler: sentryrun
