package batch

func (s *Shape) StepCost() int { return s.stepCost }
