# A sweep as an indexed Job, one shard to a pod and a GPU. It has not run on a cluster.
#
# Before `kubectl apply`, set the image (built from Dockerfile.cuda), the claim (ReadWriteMany,
# with file locks) and the sweep's arguments. The number after the slash in --shard is completions.
# For CPU nodes, drop the init container, the GPU limit and --backend.
apiVersion: batch/v1
kind: Job
metadata:
  name: dpgpd-sweep
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A shard that keeps failing does not stop the others.
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      # An evicted or preempted pod is replaced at no cost, and goes on from its checkpoints.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      # Bad input will be as bad on the next try. Status 2 also means a GPU that stopped working
      # after the init container's test, so it ends only this shard.
      - action: FailIndex
        onExitCodes:
          containerName: sweep
          operator: In
          values: [2]
  # The replacement starts once the old pod has let go of its points.
  podReplacementPolicy: Failed
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      # A pod whose GPU does not work fails here, and is tried again.
      initContainers:
        - name: test-gpu
          image: &image registry.example.com/dpgpd:cuda
          command: [dpgpd]
          args: [bench, nav-abs, --backend=cuda, --batch=256, --time=1ms]
          resources: &resources
            requests:
              cpu: "8"
              memory: 8Gi
            limits:
              memory: 8Gi
              nvidia.com/gpu: 1
          securityContext: &confined
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      containers:
        - name: sweep
          image: *image
          command: [dpgpd]
          args:
            - sweep
            - nav-abs
            - --seeds=16
            - --set=bound.speed=-1200,-1100,-1000,-900
            - --backend=cuda
            - --shard=$(JOB_COMPLETION_INDEX)/4
            - --out=/sweeps/nav
          resources: *resources
          securityContext: *confined
          volumeMounts:
            - name: sweeps
              mountPath: /sweeps
      volumes:
        - name: sweeps
          persistentVolumeClaim:
            claimName: dpgpd-sweeps
